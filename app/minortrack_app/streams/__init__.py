"""Live streams: each is a state in memory that follows its journal."""
