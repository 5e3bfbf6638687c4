"""Duplicates, splits, shortcuts and bias matching."""
