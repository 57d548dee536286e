"""The `bayesmdp` command as a whole process, and `python -m bayesmdp`."""

import gc
import sys


def run() -> int:
    gc.set_threshold(200_000)  # Most objects are the libraries' own, and collecting among them costs seconds.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        from bayesmdp.cli import main

        return main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        gc.freeze()


if __name__ == "__main__":
    sys.exit(run())
