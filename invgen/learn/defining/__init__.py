"""Definitions of predicates, read off the heaps of runs. They are guesses, like every predicted formula."""
