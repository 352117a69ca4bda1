"""Each module times one thing and prints a table. Run one as `python -m benchmarks.NAME`."""
