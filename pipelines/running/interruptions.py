"""Makes sure that Ctrl-C and SIGTERM stop a command that is waiting for a paid job."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_REPEAT_SECONDS = 2


@contextmanager
def interruptions_repeated() -> Iterator[None]:
    """Repeat an interruption until it ends the block, since Google's libraries can swallow its exception."""
    # Only the main thread is ever interrupted, and only it may set handlers.
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {int(stop): handler for stop in stops if callable(handler := signal.getsignal(stop))}
    raised: list[int] = []
    ended = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException:
            raised.append(number)
            raise

    def repeat() -> None:
        while not ended.wait(_REPEAT_SECONDS):
            if raised and not ended.wait(_REPEAT_SECONDS):
                signal.raise_signal(raised[-1])

    try:
        for number in handlers:
            signal.signal(number, handle)
        threading.Thread(target=repeat, daemon=True).start()
        yield
    finally:
        ended.set()
        for number, handler in handlers.items():
            signal.signal(number, handler)
