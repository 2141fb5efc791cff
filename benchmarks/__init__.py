"""Benchmarks. Each module runs alone, as `python -m benchmarks.NAME`, and has a `main()`."""
