"""The loop of running, predicting and checking."""
