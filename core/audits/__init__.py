"""Measurements of a model and of its labels."""
