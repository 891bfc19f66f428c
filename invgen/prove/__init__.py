"""The trusted part: symbolic execution and entailment."""
