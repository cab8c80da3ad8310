"""One progress bar, for whatever turns out to take long."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
QUIET_SECONDS = 5.0
_outermost: ContextVar[tqdm | None] = ContextVar("outermost", default=None)
_at_once: ContextVar[bool] = ContextVar("at_once", default=False)
_watcher: ContextVar["_Watcher | None"] = ContextVar("watcher", default=None)


class _Watcher:
    """Passes on how far the outermost work has come, at most once a second."""

    def __init__(self, tell: Callable[[str], object]) -> None:
        self.tell, self.busy, self.told = tell, False, time.monotonic()

    @contextmanager
    def follow(self, label: str, total: int, done: int) -> Iterator[Callable[[int], object]]:
        def advance(count: int) -> None:
            nonlocal done
            done += count
            if time.monotonic() > self.told + 1:
                self.tell(f"{label.lower()} {done / max(total, 1):.0%}")
                self.told = time.monotonic()

        inner, self.busy = self.busy, True
        try:
            yield (lambda count: None) if inner else advance
        finally:
            self.busy = inner


@contextmanager
def progress(
    label: str, total: int, status: Callable[[], str] | None = None, **options: Any
) -> Iterator[Callable[[int], object]]:
    """Give ``advance(count)``. A bar shows after a few seconds, and goes at the end.

    Work inside other work gets no bar of its own, and only keeps the outer one's clock running.
    ``status`` is asked each second for a few words to put after the bar.
    ``options`` go to tqdm, which also obeys ``TQDM_DISABLE=1`` in the environment.
    """
    if (watcher := _watcher.get()) is not None:
        with watcher.follow(label, total, options.get("initial", 0)) as advance:
            yield advance
        return
    if (outer := _outermost.get()) is not None:
        yield lambda count: outer.update(0)
        return
    notebook = "ipykernel" in sys.modules
    defaults = {
        "delay": 0 if _at_once.get() else QUIET_SECONDS,
        "leave": False,
        "miniters": 0,
        "smoothing": 0,  # Steps of 0 would mislead a moving estimate of the time left.
        # A log file keeps every line.
        "mininterval": 0.5 if notebook or sys.stderr.isatty() else QUIET_SECONDS,
        # Notebook graders take anything on stderr for a failure, and scripts need their stdout.
        "file": sys.stdout if notebook else sys.stderr,
    }
    with tqdm(desc=label, total=total, **defaults | options) as bar:
        token = _outermost.set(bar)
        try:
            with _ticking(bar, status) if status else nullcontext():
                yield bar.update
        finally:
            _outermost.reset(token)


@contextmanager
def _ticking(bar: tqdm, status: Callable[[], str]) -> Iterator[None]:
    def tick() -> None:
        while not ended.wait(1):
            bar.set_postfix_str(status(), refresh=False)
            bar.update(0)

    ended, ticker = threading.Event(), threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        ended.set()
        ticker.join()
        bar.set_postfix_str("", refresh=False)


@contextmanager
def watched(tell: Callable[[str], object]) -> Iterator[None]:
    """In place of bars, call ``tell`` with words such as "training 40%"."""
    token = _watcher.set(_Watcher(tell))
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def bars_at_once() -> Iterator[None]:
    """Skip the quiet seconds, for work whose result someone expects right away."""
    token = _at_once.set(True)
    try:
        yield
    finally:
        _at_once.reset(token)


def each(label: str, items: Collection[T]) -> Iterator[T]:
    """Go through the items, with a bar."""
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
