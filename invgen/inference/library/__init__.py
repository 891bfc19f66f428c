"""Functions on their own: guessing, testing and widening their preconditions."""
