"""Whole flows: run, retrain, the demo and background jobs."""
