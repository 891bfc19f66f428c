"""Renderers for results."""
