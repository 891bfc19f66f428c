"""Why a verdict is `unknown`. Scripts group results by these codes, so a released one keeps its meaning."""

from typing import Literal, NamedTuple

Code = Literal[
    "no-body",
    "no-definition",
    "unknown-callee",
    "unsupported",
    "undescribed-memory",
    "doubtful-precondition",
    "reported-elsewhere",
    "unlike-its-api",
    "no-input",
    "unproved-deref",
    "unproved-free",
    "unproved-leak",
    "unproved-assert",
    "unproved-arithmetic",
    "unproved-invariant",
    "unproved-precondition",
    "unproved-postcondition",
    "missing-invariant",
    "missing-contract",
    "no-formula",
    "too-many-paths",
    "rejected-proof",
    "timeout",
]


class Cause(NamedTuple):
    code: Code
    subject: str | None = None
    """The function, variable, type or construct that stands in the way. It holds no line number."""


UNSUPPORTED = Cause("unsupported")
NULL_RANGE = Cause("unsupported", "NULL with a size of 0")
TIMEOUT = Cause("timeout")


class Meaning(NamedTuple):
    summary: str
    advice: str = ""
    """What helps wherever the cause arises. Advice that depends on the function is a note of its result."""


_REQUIRES = "give a precondition with --requires, or in a comment"

MEANINGS: dict[Code, Meaning] = {
    "no-body": Meaning(
        "a function that is called has no body",
        "add its file with --with, or write a contract before its prototype",
    ),
    "no-definition": Meaning("a global that is read has no definition", "add its file with --with"),
    "unknown-callee": Meaning(
        "the target of a function pointer is not known", "say in a precondition which function it holds"
    ),
    "unsupported": Meaning("a construct is not modelled", "docs/c-support.md lists what is"),
    "undescribed-memory": Meaning("memory is used that the precondition does not describe", _REQUIRES),
    "doubtful-precondition": Meaning("a run fails, but the guessed precondition may be to blame", _REQUIRES),
    "reported-elsewhere": Meaning(
        "it reaches a bug that is reported for another function", "fix that bug first"
    ),
    "unlike-its-api": Meaning(
        "it needs or leaves something that the rest of its API does not",
        "mend it, or if that is meant, write its precondition",
    ),
    "no-input": Meaning("no input was found that meets a precondition and returns", _REQUIRES),
    "unproved-deref": Meaning("a bad dereference was not ruled out"),
    "unproved-free": Meaning("a bad free was not ruled out"),
    "unproved-leak": Meaning("a leak was not ruled out"),
    "unproved-assert": Meaning(
        "a failed assertion was not ruled out", "--property memory leaves assertions aside"
    ),
    "unproved-arithmetic": Meaning(
        "a failed division was not ruled out", "--property memory leaves divisions aside"
    ),
    "unproved-invariant": Meaning("a loop's invariant may not hold"),
    "unproved-precondition": Meaning("a call may not meet its callee's precondition"),
    "unproved-postcondition": Meaning("a postcondition may not hold"),
    "missing-invariant": Meaning(
        "a loop has no invariant", "write it in a comment, or let `invgen infer --emit c` add it"
    ),
    "missing-contract": Meaning(
        "a recursive function has no contract", "write it in a comment, or let `invgen infer --emit c` add it"
    ),
    "no-formula": Meaning("the search found no invariant or contract that fits"),
    "too-many-paths": Meaning(
        "there are too many paths to follow", "split the function, and write a contract for each part"
    ),
    "rejected-proof": Meaning(
        "the kernel rejected the proof that was found", "this is a fault of invgen: report it"
    ),
    "timeout": Meaning("the time limit passed", "raise the limit with --timeout"),
}
