"""Models of the class densities, each covering all classes at once."""
