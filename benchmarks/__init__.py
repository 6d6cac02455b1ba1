"""Measurements, each a module that prints ratios from one run. See docs/benchmarks.md."""
