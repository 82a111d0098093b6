"""The only Numba and the only threads: arrays in, arrays out."""
