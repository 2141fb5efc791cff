"""What a stream knows. It is a function of its configuration and its journal entries."""
