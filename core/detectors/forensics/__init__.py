"""Signals that a person can see, and a detector trained on them."""

from core.detectors.forensics.detector import ForensicSettings, fit, restore

SETTINGS = ForensicSettings

__all__ = ["SETTINGS", "fit", "restore"]
