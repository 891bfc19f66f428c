"""Compares a run with an earlier JSON report."""
