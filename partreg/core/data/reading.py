"""Reading a model's columns into one sample, under one row mask."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from partreg.core.data.columns import as_categories
from partreg.core.data.counts import read_frequencies, rows_counted, success_shares, whole_counts
from partreg.core.data.expression import Expression, count_rows
from partreg.core.data.formula import Term, parse_terms
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Cuts, Schema, Terms, require_finite
from partreg.core.data.tables import Table, is_scalar, named_columns
from partreg.core.data.variables import Variable, numbers, outcomes, read_variable
from partreg.core.support.arrays import Flags, Floats
from partreg.core.support.parallel import CHUNK_ROWS, run_all

# Squares of larger values, summed over many rows, would overflow.
LARGEST_VALUE = 1e140

Rows = TypeVar("Rows")


class NoRowsError(ValueError):
    """No usable rows. ``weightless`` counts those that lacked only a weight."""

    weightless = 0


class Parsed(tuple[Term, ...]):
    """Controls that are already terms."""


@dataclass(frozen=True)
class Dataset(Generic[Rows]):
    """A sample, how it was read, and what was left out.

    Attributes
    ----------
    sample : Sample or Backend
        A back end, once the data is opened for fitting.
    index : pandas.Index
        The labels of all the input's rows.
    missing, weightless : int
        The rows dropped for a missing value, and for a weight of 0.
    group : Variable, optional
        The variable of ``by``.
    singletons, separated : int
        The rows dropped as alone in an absorbed level, and as perfectly predicted by controls.
    within_is_time : bool
        Whether the periods of a sort have an order.
    counts : ndarray, optional
        The frequency weights of all the input's rows.
    names : mapping
        What gave the frequency weights, the trials and the strata, of those that there are.
    """

    schema: Schema
    sample: Rows
    index: pd.Index = field(repr=False)
    missing: int = 0
    weightless: int = 0
    group: Variable | None = None
    cluster_names: tuple[str, ...] = ()
    singletons: int = 0
    separated: int = 0
    within_is_time: bool = False
    counts: Floats | None = field(default=None, repr=False)
    names: Mapping[str, str] = field(default_factory=dict)

    def without(
        self: "Dataset[Sample]", absent: list[tuple[str, Flags]], missing: str
    ) -> "Dataset[Sample]":
        """Drop the rows that lack further columns, given each one's name and its missing values."""
        if (keep := _rows_present(absent, self.sample.n, missing)) is None:
            return self
        rest = self.sample.take(keep).with_unit_weights()
        return replace(self, sample=rest, missing=self.missing + self.sample.nobs - rest.nobs)


def read_dataset(
    table: Table,
    response: Expression,
    predictors: Sequence[Expression],
    scope: Mapping[str, Any],
    *,
    weights: Any,
    controls: Any,
    missing: str,
    absorb: Any = None,
    exposure: Any = None,
    by: Any = None,
    treatment: Any = None,
    freq_weights: Any = None,
    trials: Any = None,
    cuts: Cuts = (),
    borrow: bool = False,
) -> Dataset:
    """Evaluate a model's terms and side arrays, and keep the rows that have them all.

    With ``borrow`` the sample may share the table's memory, so it must not outlive the call that
    was given the table.
    """
    if table.rows == 0:
        raise NoRowsError("the data has no rows")
    outcome = response.learn(table, scope)[1]
    if len(outcome) != 1:
        raise ValueError(f"the response {response.code} must be one column")
    factors = [(factor,) for factor in predictors]
    terms, x = Terms.learn(factors, table, scope, flags="category", cuts=cuts)
    if len(x) != len(predictors):
        raise ValueError(
            f"each predictor must be one column, but they are {[v.name for v in terms.variables]}."
            " Use degree= and smoothness= for polynomials and splines"
        )
    control_terms, control_values = _side_terms("controls", controls, table, scope)
    if any(variable.name == response.code for variable in control_terms.variables):
        raise ValueError(f"controls include the response {response.code}")
    effect_terms, effect_values = _side_terms("absorb", absorb, table, scope)
    columns = {
        "y": [(response.code, outcomes(response.code, outcome[response.code]))],
        "x": _named(terms, x),
        "controls": _named(control_terms, control_values),
        "effects": _named(effect_terms, effect_values),
    }

    def named_numbers(option: str, values: Any) -> tuple[str, Floats]:
        name = name_of(option, values)
        return name, numbers(name, table.column_or_array(option, values))

    for option, values in (("weights", weights), ("exposure", exposure)):
        if values is not None:
            columns[option] = [named_numbers(option, values)]
    names, counts = {}, None
    if freq_weights is not None:
        name, counts = named_numbers("freq_weights", freq_weights)
        names["freq_weights"], counts = name, read_frequencies(name, counts)
        columns["counts"] = [(name, counts)]
    if trials is not None:
        same = is_scalar(trials) and not isinstance(trials, str)
        name, values = named_numbers("trials", np.full(table.rows, trials) if same else trials)
        names["trials"] = str(trials) if same else name
        columns["trials"] = [(name, whole_counts("trials", name, values))]
        columns["y"] = [(response.code, success_shares(*columns["y"][0], *columns["trials"][0]))]
    group, arms = None, Terms()
    if treatment is not None:
        name = name_of("treatment", treatment)
        own = Table({name: table.column_or_array("treatment", treatment)})
        arms, doses = Terms.learn([(Expression(name),)], own, {})
        columns["treatment"] = _named(arms, doses)
    if by is not None:
        labels = as_categories(one_column(table, "by", by))
        group, codes = read_variable(name_of("by", by), labels, flags="category")
        columns["groups"] = [(group.name, codes)]

    sample, dropped, weightless = _complete_rows(columns, table.rows, missing, borrow)
    schema = Schema(
        response.code,
        terms.keeping_used_levels(sample.x),
        _used(control_terms, sample.controls),
        _used(effect_terms, sample.effects),
        exposure if isinstance(exposure, str) else None,
        treatment=None if sample.treatment is None else _treatment(arms, sample.treatment),
    )
    index = pd.RangeIndex(table.rows) if table.index is None else table.index.copy()
    return Dataset(schema, sample, index, dropped, weightless, group, counts=counts, names=names)


def _treatment(terms: Terms, values: Floats) -> Variable:
    """Return the treatment's variable, and number its two levels 0 and 1 in place."""
    (variable,) = terms.keeping_used_levels(values[np.newaxis]).variables
    if len(variable.levels) > 2 or variable.kind in ("date", "duration"):
        held = f"the levels {list(variable.levels[:8])}" if variable.levels else f"{variable.kind}s"
        raise ValueError(
            f"the treatment {variable.name!r} must be a number or have two levels, but has {held}."
            " Keep the rows of two arms, or make a column that is true for the treated"
        )
    if values.min() == values.max():
        raise ValueError(f"the treatment {variable.name!r} is the same in every row")
    return variable


def name_of(option: str, values: Any) -> str:
    """Return the name of the column that an option gives, or for an array the option's own."""
    return values if isinstance(values, str) else option


def one_column(table: Table, option: str, values: Any) -> pd.Series:
    """Return the column or the array that an option gives, and refuse a list of names."""
    if _is_list_of_terms(values, table) and len(values) != table.rows:
        raise ValueError(f"{option} takes one column, not the list {values}. Combine them into one")
    return table.column_or_array(option, values)


def _named(terms: Terms, values: list[Floats]) -> list[tuple[str, Floats]]:
    return [(variable.name, v) for variable, v in zip(terms.variables, values, strict=True)]


def _used(terms: Terms, values: Floats | None) -> Terms:
    return terms if values is None else terms.keeping_used_levels(values)


def _is_list_of_terms(values: Any, table: Table) -> bool:
    """Tell column names, and tuples of them, from an array of labels."""
    if not isinstance(values, list | tuple):
        return False
    names = (name for term in values for name in (term if isinstance(term, tuple) else [term]))
    return all(isinstance(n, str) and (n in table or len(values) != table.rows) for n in names)


def _columns_of(given: Any, stem: str, table: Table) -> dict[str, Any]:
    """Return a matrix, a frame, or a list of full-length arrays as named columns."""
    if not isinstance(given, list | tuple) or len(given) == table.rows:
        return named_columns(given, stem)
    columns: dict[str, Any] = {}
    for number, column in enumerate(given, start=1):
        if isinstance(column, str):
            column = table.column(column)
        elif not np.ndim(column) or len(column) != table.rows:
            return named_columns(given, stem)
        name = getattr(column, "name", None)
        usable = isinstance(name, str) and name and name not in columns
        columns[str(name) if usable else f"{stem}{number}"] = column
    return columns


def _side_terms(
    option: str, given: Any, table: Table, scope: Mapping[str, Any]
) -> tuple[Terms, list[Floats]]:
    """Read controls or effects given as a right-hand side, column names, or arrays."""
    if given is None:
        return Terms(), []
    if isinstance(given, Parsed):
        terms = list(given)
    elif isinstance(given, str):
        terms = parse_terms(given, table)
    elif _is_list_of_terms(given, table):
        terms = [tuple(map(Expression, [t] if isinstance(t, str) else t)) for t in given]
    else:
        arrays = _columns_of(given, "w" if option == "controls" else "effect", table)
        table = Table({name: table.aligned(name, values) for name, values in arrays.items()})
        terms = [(Expression(name),) for name in table]
    return Terms.learn(terms, table, scope, categorical=option == "absorb")


def _is_ordinary(values: Floats) -> bool:
    return bool(values.min() >= -LARGEST_VALUE and values.max() <= LARGEST_VALUE)


def _borrowed(values: Floats) -> Floats:
    """Return a column as one row of the type that kernels take, though none writes to it."""
    view = values[np.newaxis]
    # pandas marks its own arrays read-only, and only those that it does not own must stay so.
    with suppress(ValueError):
        view.flags.writeable = True
    return np.require(view, requirements=["C", "W"])


def _complete_rows(
    columns: dict[str, list[tuple[str, Floats]]], rows: int, missing: str, borrow: bool
) -> tuple[Sample, int, int]:
    """Copy the usable rows. Return them, and how many were missing or had no weight."""
    every = [column for part in columns.values() for column in part]
    each = run_all if rows > CHUNK_ROWS else lambda function, items: list(map(function, items))
    ordinary = each(lambda column: _is_ordinary(column[1]), every)
    # With missing='keep' the predictors, which come after y, may have missing values.
    optional = range(1, 1 + len(columns["x"]) * (missing == "keep"))
    suspect = [c for i, c in enumerate(every) if not ordinary[i] and i not in optional]
    counts = columns["counts"][0][1] if "counts" in columns else None

    def tally(flags: Flags | None) -> int:
        if counts is None:
            return rows if flags is None else int(np.count_nonzero(flags))
        return rows_counted(counts if flags is None else counts[flags])

    # A row with a count of 0 is not part of the data, so it has no missing values.
    absent = [(name, np.isnan(values) & (counts != 0)) for name, values in suspect]
    present = tally(keep := _rows_present(absent, rows, missing))
    factors = [part for part in ("weights", "trials", "counts") if part in columns]
    for name, weights in (columns[part][0] for part in factors):
        if negative := int(np.count_nonzero(weights < 0)):
            raise ValueError(f"weights must not be negative: {name} is, in {count_rows(negative)}")
        if not weights.all():
            keep = weights > 0 if keep is None else keep & (weights > 0)
            if not keep.any():
                error = NoRowsError(
                    f"no rows are left to fit: {name} gives them all a weight of zero"
                )
                error.weightless = present
                raise error
    positions = None if keep is None else np.flatnonzero(keep)
    kept = rows if positions is None else len(positions)

    arrays = {
        part: _borrowed(found[0][1])
        if borrow and positions is None and len(found) == 1
        else np.empty((len(found), kept))
        for part, found in columns.items()
        if found
    }
    targets = [row for array in arrays.values() for row in array]

    def copy(number: int) -> None:
        (name, values), target = every[number], targets[number]
        if positions is None:
            target[:] = values
        else:
            values.take(positions, out=target, mode="clip")
        if ordinary[number]:
            return
        if not len(target := target[~np.isnan(target)] if number in optional else target):
            raise NoRowsError(f"{name} is missing in every row that could be used")
        if not _is_ordinary(target):
            require_finite(name, target)
            raise ValueError(f"{name} has values beyond {LARGEST_VALUE:g}; rescale it")

    each(copy, range(len(every)))
    for name, _ in columns.get("exposure", []):
        if wrong := int(np.count_nonzero(arrays["exposure"] <= 0)):
            raise ValueError(f"exposure must be positive: {name} is not, in {count_rows(wrong)}")
    shaped: dict[str, Any] = {
        part: array if part in ("x", "controls", "effects") else array[0]
        for part, array in arrays.items()
    }
    if factors:
        shaped["weights"] = reduce(np.multiply, (shaped[part] for part in factors))
    sample = Sample(**shaped, positions=positions).with_unit_weights()
    return sample, tally(None) - present, present - sample.nobs


def _rows_present(absent: list[tuple[str, Flags]], rows: int, missing: str) -> Flags | None:
    """Return which rows have no missing value, or None if all are complete."""
    counts = {name: count for name, absent in absent if (count := int(np.count_nonzero(absent)))}
    if not counts:
        return None
    found = ", ".join(f"{name} is missing in {count_rows(count)}" for name, count in counts.items())
    if missing == "raise":
        raise ValueError(f"{found}, and missing='raise'")
    keep = ~np.logical_or.reduce([absent for _, absent in absent])
    if not keep.any():
        raise NoRowsError(f"no rows are left to fit, as all {rows:,} have missing values: {found}")
    return keep
