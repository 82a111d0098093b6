"""Estimators and public functions: validation and scikit-learn, no mathematics."""
