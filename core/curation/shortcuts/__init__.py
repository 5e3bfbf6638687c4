"""Whether file properties alone predict the label."""
