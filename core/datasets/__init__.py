"""Getting images and their declared labels into the manifest."""
