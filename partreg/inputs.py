"""What a model is built from: a formula, column names or arrays, in memory or on Dask."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from partreg.data.expression import Expression
from partreg.data.lazy import is_lazy
from partreg.data.tables import Table, is_frame, named_columns


@dataclass(frozen=True)
class Inputs:
    """A table, and the expressions that pick the response and the predictors from it.

    Attributes
    ----------
    table : Table
    response, predictors
    scope : mapping
        Where expressions find the names that are not columns.
    formula : str, optional
    positional : bool
        Whether the predictors came without names.
    on_dask : partreg.distributed.reading.Source, optional
        If given, ``table`` holds only a few of its rows.
    """

    table: Table
    response: Expression
    predictors: list[Expression]
    scope: Mapping[str, Any]
    formula: str | None = None
    positional: bool = False
    on_dask: Any = None

    @classmethod
    def of_frame(
        cls,
        data: Any,
        pick: Callable[[Table], tuple[Expression, list[Expression]]],
        scope: Mapping[str, Any],
        formula: str | None,
        options: Mapping[str, Any],
    ) -> "Inputs":
        """Return the inputs of a frame. ``pick`` finds the expressions, given its columns."""
        if not is_lazy(data):
            table = Table(data)
            return cls(table, *pick(table), scope, formula)
        from partreg.distributed.reading import Source

        # The options are checked against a few rows, and fit() reads the rest.
        response, predictors = pick(Table(data._meta))
        on_dask = Source.open(data, response, predictors, scope, options)
        table = Table(on_dask.probe, partial=True)
        return cls(table, response, predictors, scope, formula, False, on_dask)

    @classmethod
    def of_arrays(cls, endog: Any, exog: Any) -> "Inputs":
        """Return the inputs of arrays, naming those that have no names."""
        if is_lazy(endog) or is_lazy(exog):
            raise TypeError("Dask collections need from_formula or from_columns, not arrays")
        responses, predictors = named_columns(endog, "y"), named_columns(exog, "x")
        if len(responses) != 1 or not predictors:
            raise ValueError("endog must be one column, and exog one or more")
        name, y = responses.popitem()
        name = "y" if name == "y1" else name
        while name in predictors:
            name += "_"
        table = Table({name: y, **predictors})
        named = is_frame(exog) or getattr(exog, "name", None)
        return cls(table, Expression(name), [*map(Expression, predictors)], {}, None, not named)
