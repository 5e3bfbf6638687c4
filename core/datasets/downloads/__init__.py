"""Public data sets: fetch only the images that are needed, check them, and register their folder."""
