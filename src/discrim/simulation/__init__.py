"""Populations, true errors, studies, theory and planning."""
