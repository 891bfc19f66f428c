"""The trusted part of the checker: the rules of a proof, and the replay of a certificate that applies them.

It imports no search. `replay.check` alone makes a `Proved`.
"""
