"""Invariants for loops that leave the shape of the heap alone: the state on entry, less what the loop changes."""
