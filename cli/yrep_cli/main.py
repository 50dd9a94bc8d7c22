"""The entry point, and the one place where an exception becomes a message and an exit status."""

import gc
import os
import signal
import sys

from yrep.engine.machine import ONE_BLAS_THREAD
from yrep.errors import YrepError
from yrep_cli.streams import BAD_INPUT, report_error

INTERNAL_ERROR = 70


def main() -> None:
    os.environ.update(ONE_BLAS_THREAD)
    # Collecting garbage while modules load, and again at exit, is a tenth of a small run.
    gc.set_threshold(200_000)
    # A cluster stops a job with SIGTERM; unwinding removes the files that were half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from yrep_cli.app import run

        sys.exit(run())
    except YrepError as error:
        report_error(error)
        sys.exit(BAD_INPUT)
    except MemoryError:
        report_error(YrepError("out of memory", "Lower --jobs or --n-rep, or use fewer groups."))
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        import traceback

        # Python's own status, 1, would read as a tripped gate.
        traceback.print_exc()
        print("yrep: this is a fault in yrep, not in your input.", file=sys.stderr)
        sys.exit(INTERNAL_ERROR)
    finally:
        gc.freeze()
