"""Backbones, the views of an image that they are shown, and the feature cache."""
