"""Formulas: their data, grammar and text."""
