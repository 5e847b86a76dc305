"""Builds what a rule sees from plain arrays, to check rules apart from any fit."""

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.variables import Variable
from partreg.rules.size_search.leave_out import CellFit
from partreg.rules.training import AdjustedSample, TrainingSet


def training_set(x, y=None, weights=None, **options):
    """``x`` has shape (n,) or (d, n). The predictors are named x1, x2 and so on."""
    x = np.array(x, dtype=float, ndmin=2, order="C")
    y = np.zeros(x.shape[1]) if y is None else np.array(y, dtype=float)
    options.setdefault("variables", tuple(Variable(f"x{axis + 1}") for axis in range(len(x))))
    if weights is not None:
        weights = weights / np.mean(weights)
    columns = {"y": y, "x": x, "weights": weights}
    if (clusters := options.pop("clusters", None)) is not None:
        columns["clusters"] = np.array([clusters], dtype=np.int32)
    sample = AdjustedSample(**columns, adjusted_y=options.pop("adjusted_y", y))
    return TrainingSet(InMemory(sample), **options)


def cells_of(rule, x, y=None, weights=None, **options):
    """Return the cell that a rule gives each of its training rows."""
    training = training_set(x, y, weights, **options)
    return rule.build(training).assign_columns(training.x)


def leave_out_errors(training, cell, cells):
    """Return each row's leave-out error, or NaN where the rest of its cell gives none."""
    errors = np.full(training.n, np.nan)
    CellFit.of(training, cell, cells).leave_out(training, cell, errors)
    return errors


def guarantee_of(rule, training):
    """Return what the theory says about the partition that a rule makes."""
    choice = rule.choose(training)
    return choice.theorem.guarantee(choice.partition, training.variables, rule.traits().automatic)
