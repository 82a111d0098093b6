"""Canonical variates, tests and stepwise selection."""
