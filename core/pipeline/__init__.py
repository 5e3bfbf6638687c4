"""Whole flows: run, retrain, promotion, the demo and background jobs."""
