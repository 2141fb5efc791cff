"""Stage three: which columns are channels, what is missing, and when each row was taken."""
