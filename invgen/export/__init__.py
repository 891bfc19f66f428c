"""Write results in the languages of other tools."""


class Inexpressible(Exception):
    """The target's language cannot say what the proof needs; the message says what."""
