"""Concrete heaps: their file format, evaluation and sampling."""
