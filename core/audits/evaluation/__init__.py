"""A model's error rates, curves and slices on each split."""
