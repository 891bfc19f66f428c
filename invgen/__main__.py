"""The `invgen` program, and `python -m invgen`."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def run() -> None:
    """Most objects live to the end, so the collector runs rarely, and nothing is freed on the way out."""
    gc.set_threshold(200_000, 20, 20)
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
