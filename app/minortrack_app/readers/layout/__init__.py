"""Stage two: where the table lies in a text, and what its columns are called."""
