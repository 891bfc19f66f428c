"""The GG-NN and GGS-NN experiments, whose examples are graphs from the start."""
