"""Runs an analysis over many files: finds them, caches their results and spreads the work."""
