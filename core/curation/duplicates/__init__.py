"""Finding copies of a picture, and clustering them."""
