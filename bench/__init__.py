"""The benchmark of docs/measurements/benchmark.md. `python -m bench --help` says how to run it."""
