"""Recipes, which turn rows into fitted classifiers."""
