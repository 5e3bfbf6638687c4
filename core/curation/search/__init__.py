"""Finding images by a text or by an example, in an index of their embeddings."""
