"""Recipes, training, forensics, calibration and model bundles."""
