"""What `minortrack demo` runs on: simulated sensors, and a server to send them to."""
