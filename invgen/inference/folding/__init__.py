"""Invariants and contracts over defined predicates: a state that escapes is folded into them and widened."""
