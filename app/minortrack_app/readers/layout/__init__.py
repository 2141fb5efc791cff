"""Stage two: where a text table lies among the lines, and what its columns are called."""
