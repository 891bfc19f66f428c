"""Infers and proves separation-logic invariants for C programs."""
