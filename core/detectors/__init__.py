"""Detection methods and their recipes: pixels in, scores out."""
