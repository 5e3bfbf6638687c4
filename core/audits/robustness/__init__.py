"""How a model does on compressed, resized and filtered images."""
