"""The GGS-NN that turns snapshots into formulas, and its training."""
