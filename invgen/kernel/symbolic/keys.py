"""The keys of a state's `env`."""

from enum import IntEnum


class Part(IntEnum):
    """What `env` holds beside the calls' frames, which count from 0, and the globals, at `GLOBAL`."""

    OLD = -2
    """The parameters' values on entry, and the logical variables."""
    RESULT = -3
    CALL = -4
    """A call's arguments, logical variables and result, while it is made."""
    INPUT = -5
    """In the search for a failing run: its inputs, in order."""
    START = -6
    """There too: the unknown values in the heap that it starts from."""
    ASIDE = -8
    """The depth at which this path ends, since its caller has already gone on."""


Variable = tuple[int, str]
"""A frame or a `Part`, and a name in it."""
Key = Variable | str
"""During an entailment, a formula's free symbols are keys too."""
RESULT: Variable = Part.RESULT, ""
CALL_RESULT: Variable = Part.CALL, ""
ASIDE: Variable = Part.ASIDE, ""
