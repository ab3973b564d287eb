"""Benchmarks. `python -m tests.bench` runs them all, and each runs as a module too; pytest collects none."""
