"""Reading the rows that a fit is asked about, which may lack columns or bring new levels."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.expression import count_rows
from partreg.core.data.schema import Schema, Terms, require_finite
from partreg.core.data.tables import Table, is_frame, is_scalar, named_columns
from partreg.core.data.variables import Variable, numbers
from partreg.core.support.arrays import Flags, Floats
from partreg.core.support.checks import warn


@dataclass(eq=False)
class NewRows:
    """New data in the terms of a fit. A level that the fit never saw is a missing value.

    Attributes
    ----------
    x : list of ndarray
    controls, effects : dict
        The values of the variables that the data has, by their position.
    exposure, period : ndarray, optional
        The period is that of a sort.
    unseen : dict
        For each variable with a new level, the rows that have one, and the first such level.
    beyond : ndarray of bool
        The rows with a new level, or outside the range on which a control's basis was built.
    """

    table: Table
    beyond: Flags
    x: list[Floats] = field(default_factory=list)
    controls: dict[int, Floats] = field(default_factory=dict)
    effects: dict[int, Floats] = field(default_factory=dict)
    exposure: Floats | None = None
    period: Floats | None = None
    unseen: dict[str, tuple[Flags, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, schema: Schema, new: Any, *, predictors_only: bool = False) -> "NewRows":
        """Read a frame, or arrays that hold the predictors in order."""
        table = _as_table(schema, new)
        if isinstance(new, list | tuple):
            _require_one_spelling(schema, table)
        rows = cls(table, np.zeros(table.rows, dtype=bool))
        rows.x = [*rows._terms(schema.predictors, required=True).values()]
        if (within := schema.within) is not None:
            if within.name not in table:
                raise ValueError(
                    f"the data needs the column {within.name!r}, as the cells depend on it"
                )
            rows.period = rows._values(within, table[within.name])
        if not predictors_only:
            _check_absent_columns(schema, table)
            rows.controls, rows.effects = map(rows._terms, (schema.controls, schema.effects))
            rows.beyond |= schema.controls.beyond(table)
            rows.exposure = _exposures(schema.exposure, table)
        return rows

    def warn_of_new_levels(self, combinations: Any = False) -> None:
        """Give one warning, which counts too any rows whose levels are new only in combination."""
        found = [
            f"{name} in {count_rows(int(flags.sum()))}, such as {level!r}"
            for name, (flags, level) in self.unseen.items()
        ]
        if rows := int(np.sum(combinations & ~self.beyond)):
            found.append(f"the controls, effects or period in {count_rows(rows)}")
        if found:
            listed = "; ".join(found)
            warn(f"levels that the fit never saw, or set aside, are treated as missing: {listed}")

    def lacks_only_new_levels(self, predictors: Terms) -> Flags:
        """Flag the rows in which every predictor was given, though its level may be new."""
        absent = [
            np.isnan(values) & ~self.unseen.get(variable.name, (np.False_,))[0]
            for variable, values in zip(predictors.variables, self.x, strict=True)
        ]
        return ~np.logical_or.reduce(absent)

    def _terms(self, terms: Terms, required: bool = False) -> dict[int, Floats]:
        found = terms.evaluate(self.table, required=required)
        return {row: self._values(terms.variables[row], series) for row, series in found.items()}

    def _values(self, variable: Variable, series: Any) -> Floats:
        if not variable.categorical:
            require_finite(variable.name, values := variable.encode(series))
            return values
        values, unseen = variable.positions(series)
        if unseen.any():
            self.unseen[variable.name] = unseen, series[unseen][:1].tolist()[0]
            self.beyond |= unseen
        return values


def _as_table(schema: Schema, new: Any) -> Table:
    names = schema.predictors.columns
    unnamed = isinstance(new, pd.Series) and new.name not in names
    if unnamed and names and all(name in new.index for name in names):
        new = {name: new[name] for name in new.index}  # One row; to_dict() widens a float32.
    if isinstance(new, list | tuple) and not new:
        new = dict.fromkeys(names, [])
    if is_frame(new):
        table = Table(new)
        if not schema.positional or all(name in table for name in names):
            return table
    elif is_scalar(new):
        new = [new]
    columns = named_columns(new, "x")
    if len(columns) != len(names):
        raise ValueError(
            f"new data must have the {len(names)} columns {names}, but has {len(columns)}"
        )
    return Table(dict(zip(names, columns.values(), strict=True)))


def _exposures(name: str | None, table: Table) -> Floats | None:
    if name is None or name not in table:
        return None
    exposure = numbers(name, table[name])
    if ((exposure < 0) | np.isinf(exposure)).any():
        raise ValueError(f"the exposure {name} must be finite and 0 or more")
    return exposure


def _check_absent_columns(schema: Schema, table: Table) -> None:
    """Make sure that a control, effect or exposure was left out on purpose, to be held fixed."""
    optional = [*schema.controls.expressions, *schema.effects.expressions]
    wanted = [name for e in optional if e.code not in table for name in e.columns]
    wanted += filter(None, [schema.exposure])
    if not (absent := [name for name in dict.fromkeys(wanted) if name not in table]):
        return
    read = {*wanted, *schema.predictors.columns, *(v.name for v in schema.variables)}
    unused = [name for name in table if name not in read]
    for name in absent:
        _require_not_computed(name, table)
        for other in unused:
            near = any(_is_misspelling(other, own) for own in (name, *_term_inputs(name)))
            if near and other not in re.findall(r"\w+", schema.estimand):
                raise ValueError(
                    f"the fit uses {name!r}, and the new data has {other!r} instead. Rename that "
                    f"column, or drop it to hold {name!r} fixed"
                )
    if unused:
        warn(
            f"the new data lacks {absent}, which the prediction holds fixed, and has columns that "
            f"the fit does not use, such as {unused[0]!r}. If that is meant, leave those out"
        )


def _term_inputs(name: str) -> list[str]:
    """Return the words inside a column's name such as ``log(age)``, as R names its terms."""
    words = re.findall(r"`([^`]+)`|([\w.]++)(?!\(| = )", name)
    return [*map("".join, words)] if re.match(r"[\w.:]+\(", name) else []


def _require_one_spelling(schema: Schema, table: Table) -> None:
    """Refuse records of which some misspell a key, and would be taken to lack its value."""
    sides = schema.predictors, schema.controls, schema.effects
    read = [name for terms in sides for name in terms.columns] + [schema.exposure or ""]
    for name, other in product(
        (n for n in read if n in table), (n for n in table if n not in read)
    ):
        if _is_misspelling(other, name) and table[name][table[other].notna()].isna().all():
            raise ValueError(f"the fit uses {name!r}, and some records have {other!r} instead")


def _require_not_computed(name: str, table: Table) -> None:
    """Refuse data that has the input of one of R's terms, but not the term."""
    if given := [word for word in _term_inputs(name) if word in table]:
        raise ValueError(
            f"the fit knows {name!r} only as the name of a column, and cannot compute "
            f"it from {given[0]!r}. Add that column to the new data"
        )


def _is_misspelling(given: str, wanted: str) -> bool:
    """Tell whether names differ only in case, punctuation or a slip of the fingers."""
    first, second = (re.sub(r"[\W_]", "", name.casefold()) for name in (given, wanted))
    # x1 and x2, or height and weight, are different things.
    if first[:1] != second[:1] or re.sub(r"\D", "", first) != re.sub(r"\D", "", second):
        return False
    return sorted(first) == sorted(second) or SequenceMatcher(None, first, second).ratio() > 0.8
