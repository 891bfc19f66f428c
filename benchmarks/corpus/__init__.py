"""Generated C programs and libraries that vary as real ones do. Their proofs are the model's training data."""
