"""A program with its proof as ghost code, in a small language that each verifier's exporter prints."""
