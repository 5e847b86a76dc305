"""Formulas parsed into expressions, which are evaluated on the data and replayed on new data."""

import copy
import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import TreatmentContrasts
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.sentinels import UNSET
from formulaic.utils.stateful_transforms import stateful_eval

from partreg.data.tables import Table


def _categories(values: Any, contrasts: Any = None, *, levels: Any = None) -> pd.Series:
    """Stand in for formulaic's ``C``, which would build a dense column for each level."""
    series = pd.Series(values).astype("category")
    if levels is not None:
        series = series.cat.set_categories(levels)
    if contrasts is None or contrasts is TreatmentContrasts:
        return series
    if not isinstance(contrasts, TreatmentContrasts):
        raise ValueError("only treatment contrasts are supported")
    if contrasts.base is UNSET:
        return series
    others = series.cat.categories.drop(contrasts.base)
    return series.cat.reorder_categories([contrasts.base, *others])


_BUILT_IN = {**TRANSFORMS, "C": _categories}


class _Recorded(Mapping[str, Any]):
    """A namespace that remembers what was read from it."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        self.source = source
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.read:
            self.read[name] = self.source[name]
        return self.read[name]

    def __contains__(self, name: object) -> bool:
        return name in self.source

    def __iter__(self) -> Iterator[str]:
        return iter(self.source)

    def __len__(self) -> int:
        return len(self.source)


@dataclass(frozen=True)
class Expression:
    """One factor of a formula: a column's name, or Python code over columns.

    Attributes
    ----------
    code : str
    is_column : bool
    columns : tuple of str
        The columns that it reads.
    state : dict
        What its stateful transforms, such as ``center``, learnt from the data.
    context, modules : dict
        The values that it reads from the caller's scope, and the names of such modules.
    """

    code: str
    is_column: bool = True
    columns: tuple[str, ...] = ()
    state: dict[str, Any] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)

    def learn(
        self, table: Table, scope: Mapping[str, Any]
    ) -> tuple["Expression", dict[str, pd.Series]]:
        """Evaluate on the training data. Return an expression to replay, and its columns."""
        if self.is_column:
            return Expression(self.code, columns=(self.code,)), self.evaluate(table)
        data, context = _Recorded(table), _Recorded(scope)
        state: dict[str, Any] = {}
        values = self._run(table, data, context, state)
        if any(state.values()) and data.read:
            # A mean or a knot learnt from missing values would make every row missing.
            complete = {name: column[_complete(data)] for name, column in data.read.items()}
            state = {}
            self._run(Table(complete), _Recorded(complete), context, state)
            values = self._run(table, data, context, state)
        used = {name: v for name, v in context.read.items() if v is not _BUILT_IN.get(name)}
        modules = {name: v.__name__ for name, v in used.items() if isinstance(v, ModuleType)}
        kept = {name: copy.copy(v) for name, v in used.items() if name not in modules}
        return Expression(self.code, False, tuple(data.read), state, kept, modules), values

    def evaluate(self, table: Table) -> dict[str, pd.Series]:
        """Return the expression's columns on new data, by name."""
        if self.is_column:
            return {self.code: table.column(self.code)}
        data = _Recorded({name: table.column(name) for name in self.columns})
        modules = {name: importlib.import_module(path) for name, path in self.modules.items()}
        return self._run(table, data, self.context | modules, copy.deepcopy(self.state))

    def _run(
        self, table: Table, data: _Recorded, context: Mapping[str, Any], state: dict[str, Any]
    ) -> dict[str, pd.Series]:
        names = LayeredMapping(LayeredMapping(data, name="data"), _Shadowed(context))
        invalid: list[str] = []
        try:
            with np.errstate(all="ignore", invalid="call", call=lambda *_: invalid.append("")):
                result = stateful_eval(self.code, names, None, state, None)
        except Exception as error:
            if isinstance(error, NameError) and error.name:
                table.column(error.name)
            raise ValueError(f"cannot evaluate {self.code}: {error}") from error
        parts = _split(self.code, getattr(result, "__wrapped__", result))
        columns = {name: table.aligned(name, values) for name, values in parts.items()}
        if invalid and data.read and "nan" not in self.code:
            for name, values in columns.items():
                if undefined := int((values.isna().to_numpy() & _complete(data)).sum()):
                    raise ValueError(f"{name} is undefined in {count_rows(undefined)}")
        return columns


class _Shadowed(_Recorded):
    """The caller's scope over the built-in transforms, which only a function can replace."""

    def __getitem__(self, name: str) -> Any:
        if name in self.source and (name not in _BUILT_IN or callable(self.source[name])):
            return _categories if self.source[name] is TRANSFORMS["C"] else self.source[name]
        return _BUILT_IN[name]

    def __contains__(self, name: object) -> bool:
        return name in self.source or name in _BUILT_IN


def count_rows(rows: int) -> str:
    """Return a number of rows in words."""
    return "1 row" if rows == 1 else f"{rows:,} rows"


def _complete(data: _Recorded) -> Any:
    return np.logical_and.reduce([column.notna().to_numpy() for column in data.read.values()])


def _split(code: str, result: Any) -> dict[str, Any]:
    if isinstance(result, np.ndarray) and result.ndim == 2:
        result = dict(enumerate(result.T, start=1))
    if isinstance(result, dict | pd.DataFrame):
        return {f"{code}[{key}]": result[key] for key in result if not str(key).startswith("__")}
    return {code: result}


Term = tuple[Expression, ...]


@lru_cache(maxsize=256)
def _parse(formula: str, columns: tuple[str, ...]) -> Any:
    try:
        return Formula.from_spec(formula, context={"__formulaic_variables_available__": columns})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"cannot parse {formula!r}: {str(error).splitlines()[0]}") from None


def _terms(side: Any, formula: str) -> list[Term]:
    if not isinstance(side, SimpleFormula):
        raise ValueError(
            f"{formula!r} must be terms joined by +. Controls go in controls=, and fixed "
            "effects in absorb="
        )
    terms = [
        tuple(
            Expression(factor.expr, factor.eval_method.value == "lookup")
            for factor in term.factors
            if factor.eval_method.value != "literal"
        )
        for term in side
    ]
    return [term for term in terms if term]


def parse_terms(side: str, table: Table) -> list[Term]:
    """Return the terms of a right-hand side, such as ``"age + C(state)"``."""
    return _terms(_parse(side.strip().removeprefix("~"), tuple(table)), side)


def parse_formula(formula: str, table: Table) -> tuple[Expression, list[Expression]]:
    """Return the response and the predictors of a formula."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ x', not {type(formula).__name__}")
    parsed = _parse(formula, tuple(table))
    responses = _terms(parsed.lhs, formula) if hasattr(parsed, "lhs") else []
    if len(responses) != 1 or len(responses[0]) != 1:
        raise ValueError(f"{formula!r} needs one response on the left of ~, as in 'y ~ x'")
    terms = _terms(parsed.rhs, formula)
    if not terms:
        raise ValueError(f"{formula!r} needs a predictor on the right of ~, as in 'y ~ x'")
    if product := next((term for term in terms if len(term) > 1), None):
        codes = [factor.code for factor in product]
        raise ValueError(
            f"{':'.join(codes)} is an interaction, and cells already let predictors interact. "
            f"Write {' + '.join(codes)}, or I({' * '.join(codes)}) to cut the product"
        )
    return responses[0][0], [term[0] for term in terms]
