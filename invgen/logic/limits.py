"""The largest formulas that are read."""

MAX_CASES = 4096
"""How many cases a formula may have once its parentheses are multiplied out."""
MAX_ATOMS = 400
"""How many cells and predicates one case may have."""
