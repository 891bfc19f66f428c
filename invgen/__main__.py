"""The `invgen` program, and `python -m invgen`."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from invgen.garbage import THRESHOLDS


def run() -> None:
    """The process ends without freeing its objects one by one."""
    gc.set_threshold(*THRESHOLDS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads cost more than a small proof.
    status = 1
    atexit.register(lambda: _leave(status))  # The first to be registered is the last to run.
    try:
        from invgen.cli import main

        main(prog_name="invgen")
    except KeyboardInterrupt:  # It came before a command began.
        status = 130
    except SystemExit as end:
        status = int(end.code or 0)
        raise


def _leave(status: int) -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    run()
