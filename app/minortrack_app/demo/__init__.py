"""`minortrack demo`: simulated sensors, a server to send them to, and the story that they tell."""
