"""Tuning, cross-validation, the permutation test and the bootstrap."""
