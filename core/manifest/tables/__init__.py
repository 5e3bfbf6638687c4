"""The manifest's tables, a module for each part of the product. Importing the package loads them all."""

from core.manifest.tables import audits, curation, decisions, images, models, runs

__all__ = ["audits", "curation", "decisions", "images", "models", "runs"]
