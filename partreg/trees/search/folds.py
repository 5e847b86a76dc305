"""The folds on which a tree's size is cross-validated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partreg.core.data.sample import MOST_EXPANDED
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.rules.training import TrainingSet

FOLDS = 5
# Further folds are skipped once this many rows have been held out: they would change little.
_ENOUGH_HELD_OUT = 20_000


def _dealt(units: int, training: TrainingSet) -> Integers:
    return training.generator().permutation(np.resize(np.arange(FOLDS, dtype=np.uint8), units))


def _has_clusters(training: TrainingSet) -> bool:
    return training.clusters is not None and bool(np.ptp(training.clusters))


def divided_among_folds(training: TrainingSet) -> TrainingSet:
    """Return rows with counts as one row for each fold that gets some of their copies."""
    if training.counts is None or _has_clusters(training):
        return training
    sample = training.data.sample
    if training.n <= MOST_EXPANDED:
        # These are the very folds that the rows would get if they were written out.
        fold = _dealt(training.n, training)
        copies = np.transpose([sample.copies_among(fold == each) for each in range(FOLDS)])
    else:
        counts = training.counts.astype(np.intp)
        copies = training.generator().multinomial(counts, np.full(FOLDS, 1 / FOLDS))
    rows, folds = copies.nonzero()
    sample = sample.at(rows).take(copies[rows, folds])
    return replace(training.holding(sample), folds=folds)


def held_out_folds(training: TrainingSet) -> Iterator[Flags]:
    """Yield the rows that each fold holds out. Clusters stay whole, if there are two or more."""
    if _has_clusters(training):
        labels, unit = np.unique(np.asarray(training.clusters), return_inverse=True)
        fold = _dealt(len(labels), training)[unit]
    else:
        fold = _dealt(training.n, training) if training.folds is None else training.folds
    used, sizes = 0, np.bincount(fold, training.counts)
    for number, size in enumerate(sizes):
        if used < _ENOUGH_HELD_OUT and 0 < size < training.n:
            used += size
            yield fold == number


def tied_for_least(loss: Floats) -> Flags:
    """Flag the held-out losses that are least but for rounding. The first is that of one leaf."""
    return loss <= loss.min() + 1e-9 * loss[0]
