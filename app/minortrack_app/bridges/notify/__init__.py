"""`minortrack notify`: telling people and programs of events."""
