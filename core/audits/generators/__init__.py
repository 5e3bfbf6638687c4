"""How a recipe does on generators that it was not trained on."""
