"""Timing, memory measurement and the lines of the benchmark's report."""

import statistics
import time
import tracemalloc
from dataclasses import dataclass

WORKLOADS = {}


def workload(function):
    """Register a generator of report lines, under ``module.function``."""
    WORKLOADS[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


@dataclass(frozen=True)
class Line:
    """A measured figure, with the least or the most that its target allows."""

    work: str
    value: float
    detail: str = ""
    least: float | None = None
    most: float | None = None

    @property
    def met(self):
        enough = self.least is None or self.value >= self.least
        return enough and (self.most is None or self.value <= self.most)

    def __str__(self):
        limits = [(">=", self.least), ("<=", self.most)]
        target = ", ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
        verdict = ("met" if self.met else "MISSED") if target else ""
        return f"{self.work:62} {self.value:8.3g}  {target:16} {verdict:6}  {self.detail}"


def timed(function, budget=1.0):
    """Return the median warm time of calls that fill ``budget`` seconds, and the result."""
    times = []
    while sum(times[1:]) < budget and len(times) < 200:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), result


def race(work, ours, peer_name, peer, agree, target=None, budget=1.0):
    """Return the peer's time over ours. ``agree(our_result, peer_result)`` must not raise."""
    (our_time, our_result), (peer_time, peer_result) = timed(ours, budget), timed(peer, budget)
    agree(our_result, peer_result)
    detail = f"partreg {our_time:.3g} s, {peer_name} {peer_time:.3g} s"
    return Line(work, peer_time / our_time, detail, least=target)


def peak_memory(function):
    """Return the most bytes that a warm call holds at once. numpy and numba both report them."""
    function()
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
