"""The time limit of a search, its progress bar, and its end on Ctrl-C."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from partreg.core.support.interrupts import plain_interrupts


class OutOfTime(Exception):
    """Unwinds a search to the level that holds its best tree."""


@dataclass(frozen=True)
class Clock:
    """What a search consults between short steps, on any thread."""

    started: float
    deadline: float
    stopped: threading.Event
    bar: Any

    @property
    def expired(self) -> bool:
        """Whether the search must end."""
        return monotonic() > self.deadline or self.stopped.is_set()

    def check(self) -> None:
        """Advance the progress bar, or raise ``OutOfTime``."""
        if self.expired:
            raise OutOfTime
        self.bar.update(max(monotonic() - self.started - self.bar.n, 0.0))

    def report(self, gap: float) -> None:
        """Show the gap proved so far."""
        self.bar.set_postfix_str(f"gap {gap:.1%}", refresh=False)

    def portion(self, share: float) -> "Clock":
        """Return a clock for a stage that may use this share of the remaining time."""
        now = monotonic()
        return replace(self, deadline=now + share * (self.deadline - now))


@contextmanager
def running(seconds: float) -> Iterator[Clock]:
    """Start a clock. Leaving the block, even by an interrupt, stops the threads that use it."""
    from tqdm import tqdm

    layout = "OptimalTree {bar} {n:.0f} s of at most {total:g}{postfix}"
    stopped, now = threading.Event(), monotonic()
    with tqdm(total=seconds, bar_format=layout, disable=None, delay=1, leave=False) as bar:
        try:
            with plain_interrupts():
                yield Clock(now, now + seconds, stopped, bar)
        finally:
            stopped.set()
