"""Confusion tables, error rates and comparisons."""
