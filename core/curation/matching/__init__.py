"""Selecting real and fake images with the same file properties."""
