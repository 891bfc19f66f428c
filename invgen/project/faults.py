"""Our own bugs, in one line."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def describe(problem: BaseException) -> str:
    """The exception, and the innermost place in invgen that it passed."""
    import traceback

    places = [
        (Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(problem.__traceback__)
    ]
    ours = [
        f" (at {path.relative_to(PACKAGE.parent)}:{line})" for path, line in places if PACKAGE in path.parents
    ]
    message = str(problem).partition("\n")[0][:200]
    return f"internal error: {type(problem).__name__}{': ' if message else ''}{message}{''.join(ours[-1:])}"
