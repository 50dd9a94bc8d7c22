"""A progress bar on standard error, which appears only once a run has proved long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

DELAY_SECONDS = 0.7
_FRAME_SECONDS = 0.1


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[float], None] | None]:
    started = drawn = time.monotonic()
    bar: Any = None

    def update(done: float) -> None:
        nonlocal bar, drawn
        if bar is None and time.monotonic() - started > DELAY_SECONDS and done < 0.8:
            from rich.console import Console
            from rich.progress import Progress

            # Without a thread of its own or a hold on the streams, so that workers can still be forked.
            console = Console(stderr=True)
            bar = Progress(
                console=console,
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            stack.enter_context(bar)
            bar.add_task("Checking", total=1)
        if bar is not None and (done >= 1 or time.monotonic() - drawn > _FRAME_SECONDS):
            drawn = time.monotonic()
            bar.update(bar.task_ids[0], completed=done, refresh=True)

    with ExitStack() as stack:
        yield update if shown else None
