"""Keep a command's output and its interruption from being lost."""

import _thread
import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from marl_stats.errors import MarlStatsError

_RETRY_SECONDS = 0.05


@contextmanager
def whole_output() -> Iterator[None]:
    """Have all output written, or raise. Python's unbuffered stream drops what a full disk does not take."""
    stream = sys.__stdout__
    if stream is None or sys.stdout is not stream:
        yield
        return
    options: dict[str, Any] = {"encoding": stream.encoding, "errors": stream.errors, "closefd": False}
    try:
        with os.fdopen(stream.fileno(), "w", buffering=1, **options) as buffered, redirect_stdout(buffered):
            yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise
        raise MarlStatsError(
            f"The output is cut short: {error.strerror}. Free some space, or send it elsewhere, and run this again."
        ) from error


@contextmanager
def firm_interrupts() -> Iterator[None]:
    """Have every Ctrl-C end in KeyboardInterrupt. A finaliser ignores it, and some imports raise another error."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    was_pressed, usual_hook = False, sys.unraisablehook
    retries: list[threading.Timer] = []

    def interrupt(*_: Any) -> None:
        nonlocal was_pressed
        was_pressed = True
        raise KeyboardInterrupt

    def interrupt_again(ignored: Any) -> None:
        if isinstance(ignored.exc_value, KeyboardInterrupt):
            retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
            retries[-1].start()
        else:
            usual_hook(ignored)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = interrupt_again
    try:
        yield
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if was_pressed:
            raise KeyboardInterrupt
