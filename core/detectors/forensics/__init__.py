"""Signals that a person can see, and a detector fitted on them."""

from core.detectors.forensics.detector import Settings, fit, restore

__all__ = ["Settings", "fit", "restore"]
