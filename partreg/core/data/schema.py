"""How the columns of a model are read, from the training data and again from new data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.columns import as_categories
from partreg.core.data.expression import Expression, count_rows
from partreg.core.data.formula import Term
from partreg.core.data.tables import Table
from partreg.core.data.variables import Kind, Variable, read_variable
from partreg.core.support.arrays import Flags, Floats, dense_codes

# The cut points that the user gave: for the one predictor, or for each by name.
Cuts = Sequence[Any] | Mapping[str, Sequence[Any]]


def require_finite(name: str, values: Floats) -> None:
    """Refuse infinite values, naming the term and the number of rows."""
    if infinite := int(np.count_nonzero(np.isinf(values))):
        raise ValueError(f"{name} is infinite in {count_rows(infinite)}")


@dataclass(frozen=True)
class Terms:
    """One right-hand side: the predictors, the controls or the absorbed effects.

    Attributes
    ----------
    expressions : tuple of Expression
        Its distinct factors.
    variables : tuple of Variable
        What they evaluate to. A factor such as ``bs(age, df=4)`` gives several.
    sources : tuple of int
        The expression behind each variable.
    products : tuple of tuple of int
        The variables that each term multiplies together.
    """

    expressions: tuple[Expression, ...] = ()
    variables: tuple[Variable, ...] = ()
    sources: tuple[int, ...] = ()
    products: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def learn(
        cls,
        terms: Sequence[Term],
        table: Table,
        scope: Mapping[str, Any],
        *,
        flags: Kind = "number",
        categorical: bool = False,
        cuts: Cuts = (),
    ) -> tuple["Terms", list[Floats]]:
        """Evaluate terms on the training data. Return how to replay them, and their values."""
        expressions: list[Expression] = []
        variables: list[Variable] = []
        sources: list[int] = []
        values = []
        made: dict[str, range] = {}
        for factor in {factor.code: factor for term in terms for factor in term}.values():
            expression, columns = factor.learn(table, scope)
            made[factor.code] = range(len(variables), len(variables) + len(columns))
            for name, series in columns.items():
                typed = as_categories(series) if categorical else series
                own = cuts.get(name, ()) if isinstance(cuts, Mapping) else cuts
                variable, encoded = read_variable(name, typed, flags, table.partial, own)
                variables.append(variable)
                sources.append(len(expressions))
                values.append(encoded)
            expressions.append(expression)
        products = [p for term in terms for p in product(*(made[factor.code] for factor in term))]
        return cls(tuple(expressions), tuple(variables), tuple(sources), tuple(products)), values

    @property
    def columns(self) -> list[str]:
        """The names of the data's columns that the terms read."""
        return list(dict.fromkeys(name for e in self.expressions for name in e.columns))

    def keeping_used_levels(self, values: Floats) -> "Terms":
        """Forget levels that no row has, and renumber ``values`` in place to match."""
        variables = list(self.variables)
        for row, variable in enumerate(variables):
            if variable.categorical:
                absent = np.isnan(values[row])
                known: Any = ~absent if absent.any() else slice(None)
                codes, used = dense_codes(values[row, known].astype(np.intp), len(variable.levels))
                if not used.all():
                    values[row, known] = codes
                    levels = tuple(variable.levels[code] for code in np.flatnonzero(used))
                    variables[row] = replace(variable, levels=levels)
        return replace(self, variables=tuple(variables))

    def evaluate(self, table: Table, *, required: bool = True) -> dict[int, pd.Series]:
        """Return each variable's column in new data, by its position.

        Unless ``required``, variables whose columns are all absent are left out.
        """
        columns: dict[int, pd.Series] = {}
        for number, expression in enumerate(self.expressions):
            if required or any(name in table for name in (*expression.columns, expression.code)):
                rows = [row for row, source in enumerate(self.sources) if source == number]
                columns.update(zip(rows, expression.evaluate(table).values(), strict=True))
        return columns

    def encode(self, table: Table, *, required: bool = True) -> dict[int, Floats]:
        """Return what ``evaluate`` does as finite numbers. A new level is an error."""
        encoded = {}
        for row, series in self.evaluate(table, required=required).items():
            encoded[row] = self.variables[row].encode(series)
            require_finite(self.variables[row].name, encoded[row])
        return encoded

    def beyond(self, table: Table) -> Flags:
        """Tell which new rows lie outside the range on which one of the bases was built."""
        flags = np.zeros(table.rows, dtype=bool)
        for expression in self.expressions:
            if all(name in table for name in expression.columns):
                flags |= expression.beyond(table)
        return flags


@dataclass(frozen=True)
class Schema:
    """The variables of a model.

    Attributes
    ----------
    exposure : str, optional
        The column of exposures, if they came from one.
    positional : bool
        Whether the predictors came without names, so that new columns are matched by position.
    treatment : Variable, optional
        If it has levels, the second is the treated one.
    within : Variable, optional
        For a sort, the column whose levels each have cells of their own.
    """

    response: str
    predictors: Terms
    controls: Terms = Terms()
    effects: Terms = Terms()
    exposure: str | None = None
    positional: bool = False
    treatment: Variable | None = None
    within: Variable | None = None

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Everything that a prediction reads."""
        exposure = () if self.exposure is None else (Variable(self.exposure),)
        sides = self.predictors, self.controls, self.effects
        others = *exposure, *filter(None, [self.within])
        return (*(variable for side in sides for variable in side.variables), *others)

    @property
    def estimand(self) -> str:
        """The name of the treatment's effect, or without one, of the response."""
        response, treatment = self.response, self.treatment
        return f"effect of {treatment.name} on {response}" if treatment else response

    def with_expressions(self, change: Callable[[Expression], Expression]) -> "Schema":
        """Return the schema with a change to each expression."""
        sides = {name: getattr(self, name) for name in ("predictors", "controls", "effects")}
        changed: dict[str, Any] = {
            name: replace(terms, expressions=tuple(map(change, terms.expressions)))
            for name, terms in sides.items()
        }
        return replace(self, **changed)
