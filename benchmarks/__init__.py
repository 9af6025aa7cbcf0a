"""Measurements, run by hand from a checkout. docs/performance.md and docs/reliability.md have the results."""
