"""Assigning groups of pictures to training, validation and test."""
