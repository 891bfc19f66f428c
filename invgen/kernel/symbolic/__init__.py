"""Symbolic states: what they hold, how they are split, and how their memory is read and written."""
