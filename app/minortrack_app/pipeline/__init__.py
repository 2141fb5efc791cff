"""What a stream computes, with no web or storage in it."""
