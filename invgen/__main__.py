"""The `invgen` program, and `python -m invgen`."""

import gc


def run() -> None:
    """Most objects live to the end, so the collector runs rarely, and not at all on the way out."""
    gc.set_threshold(100_000, 20, 20)
    from invgen.cli import main

    try:
        main(prog_name="invgen")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
