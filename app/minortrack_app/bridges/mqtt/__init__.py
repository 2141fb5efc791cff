"""`minortrack mqtt`: messages from a broker into streams, and events back."""
