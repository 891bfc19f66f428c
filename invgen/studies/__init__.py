"""The published experiments on the networks of `invgen.nn`."""
