"""Running one design for several outputs, and judging each against its targets."""

import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import partreg as pr
from validation.calibration.claims import ratio_of_sums
from validation.calibration.design import Design, Population, Trial

# The least and the most that each figure may be.
ANY = (-np.inf, np.inf)
TARGETS = {
    "answered": (0.9, np.inf),
    "covers": (0.9, np.inf),
    "rejects": (-np.inf, 0.1),
    "ratio": (0.8, 1.25),
}
# An entry this many standard errors from a target gets more replications, up to this many rounds.
_CLOSE, _ROUNDS = 2, 4
_PACKAGE = Path(pr.__file__).parent


@dataclass(frozen=True)
class Entry:
    """One output on one design: its figures, each with its error, and the refusals that it met."""

    output: str
    design: str
    figures: dict
    targets: dict
    replications: int
    refusals: Counter

    def faults(self, slack=0.0):
        """Return the figures that miss a target by more than so many standard errors."""
        found = []
        for figure, (value, error) in self.figures.items():
            least, most = self.targets.get(figure, ANY)
            found += [f"{figure} too low"] * bool(value + slack * error < least)
            found += [f"{figure} too high"] * bool(value - slack * error > most)
        return found

    @property
    def is_close(self):
        return self.faults(_CLOSE) != self.faults(-_CLOSE)


@dataclass(frozen=True)
class Case:
    """A design, the outputs to read from each fit, and their targets.

    ``own_targets`` are by output. A slow case runs one replication for every ``cost`` asked for.
    """

    name: str
    design: Design
    outputs: dict
    targets: dict = field(default_factory=lambda: TARGETS)
    own_targets: dict = field(default_factory=dict)
    cost: float = 1

    def run(self, replications, seed=0, rounds=_ROUNDS):
        """Return an entry for each output. Those near a target get further rounds."""
        each, population = max(round(replications / self.cost), 1), Population(self.design)
        tallies = [_Tally(self, output) for output in self.outputs]
        running = tallies
        for start in range(0, rounds * each, each):
            for number in range(start, start + each) if running else ():
                trial = Trial(self.design, population, [seed, number])
                for tally in running:
                    tally.add(trial)
            running = [tally for tally in running if tally.entry().is_close]
        return [tally.entry() for tally in tallies]


class _Tally:
    """What one output has claimed so far."""

    def __init__(self, case, output):
        self._case, self._output = case, output
        self._targets = case.targets | case.own_targets.get(output, {})
        self._measures, self._refusals, self._kind = [], Counter(), None

    def add(self, trial):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                claim = self._case.outputs[self._output](trial)
            except ValueError as error:
                if not _is_refusal(error):
                    raise
                self._refusals[str(error)] += 1
                return
        self._kind = type(claim)
        self._measures.append(claim.measure(with_width="width" in self._targets))

    def entry(self):
        found, refused = pd.DataFrame(self._measures), self._refusals.total()
        answered = np.append(found.get("answered", []), np.zeros(refused))
        figures = self._kind.figures(found) if self._kind else {}
        figures["answered"] = ratio_of_sums(answered, np.ones(len(answered)))
        parts = figures, self._targets, len(answered), self._refusals
        return Entry(self._output, self._case.name, *parts)


def _is_refusal(error):
    """Tell an error that partreg raises on purpose from one that escapes from within it."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return Path(last.filename).is_relative_to(_PACKAGE) and last.line.startswith("raise ")
