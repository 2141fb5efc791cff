"""The stored format, and keeping a state in step with its journal."""
