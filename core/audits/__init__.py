"""Measurements of a model and its labels, and the report."""
