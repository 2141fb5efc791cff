"""Stage one: libraries turn a file's bytes into cells, numbers and dates."""
