"""Whether a model's errors depend on the apparent lightness of faces."""
