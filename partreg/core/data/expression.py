"""One factor of a formula, which is evaluated on the data and replayed on new data."""

import ast
import copy
import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from partreg.core.data.columns import agree, kind_of, missing_in, take
from partreg.core.data.evaluation import CONSTANTS, Evaluation, parse_code
from partreg.core.data.privacy import may_be_rows
from partreg.core.data.tables import Table
from partreg.core.data.transforms import BUILT_IN
from partreg.core.data.variables import refuse_numbers_as_text
from partreg.core.support.arrays import Flags, Integers

# Flags in a term's state: it cannot be computed for new rows; its stored values may be private.
NEEDS_ROWS, HOLDS_ROWS = "<needs rows>", "<holds rows>"
# Sizes of the subsets that check a term: if it is known to be row-wise, and if it may not be.
_FEW_ROWS, _MANY_ROWS = 8, 20_000


@dataclass(frozen=True)
class Expression:
    """One factor of a formula: a column's name, or Python code over columns.

    Attributes
    ----------
    columns : tuple of str
        The columns that it reads.
    state : dict
        What it learnt from the data, such as the mean in ``center(x)`` or ``x - x.mean()``.
    context, modules : dict
        The values that it reads from the caller's scope, and the names of such modules.
    """

    code: str
    is_column: bool = True
    columns: tuple[str, ...] = ()
    state: dict[str, Any] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)

    @property
    def baseline(self) -> Any:
        """The level that ``C`` was told to put first, or None."""
        if self.is_column:
            return None
        return self.state.get(ast.unparse(parse_code(self.code)[0]), {}).get("baseline")

    def learn(
        self, table: Table, scope: Mapping[str, Any]
    ) -> tuple["Expression", dict[str, pd.Series]]:
        """Evaluate on the training data. Return an expression to replay, and its columns."""
        if self.columns:
            return self, self.evaluate(table)
        if self.is_column:
            return Expression(self.code, columns=(self.code,)), self.evaluate(table)
        run = Evaluation(self.code, table, scope, {CONSTANTS: {}}, learning=True)
        values = self._run(run)
        draft = replace(self, columns=tuple(run.columns), state=run.state, context=run.names)
        replay = draft._replayed_apart(run, values)
        if table.partial and (replay is None or run.learnt_from_rows):
            raise self._across_partitions()
        learnt = draft._keeping(replay, run) if replay else draft.needing_rows()
        if draft.baseline is not None and not table.partial:
            levels = values[self.code].cat.categories
            order = levels[draft.baseline_first(levels)]
            values = {self.code: values[self.code].cat.reorder_categories(order)}
        return learnt, values

    def baseline_first(self, levels: pd.Index) -> Integers:
        """Return the order of some levels that puts the baseline, if there is one, first."""
        if (baseline := self.baseline) is None:
            return np.arange(len(levels))
        if baseline not in levels:
            raise ValueError(f"the baseline of {self.code} is not among {levels[:20].tolist()}")
        return np.argsort(np.arange(len(levels)) != levels.get_loc(baseline), kind="stable")

    def needing_rows(self) -> "Expression":
        """Return the expression with nothing to replay, so that new data must supply its values."""
        if not self.columns:
            return Expression(self.code, columns=(self.code,))
        return Expression(self.code, False, self.columns, {NEEDS_ROWS: True})

    def evaluate(self, table: Table) -> dict[str, pd.Series]:
        """Return the expression's columns on new data, by name."""
        if self.is_column or (NEEDS_ROWS in self.state and self.code in table):
            return {self.code: table.column(self.code)}
        if NEEDS_ROWS in self.state:
            raise ValueError(
                f"{self.code} depends on other rows of the fitted data, so it cannot be computed "
                f"for new ones. Give its values in a column named {self.code!r}, or fit with it "
                "as a column. Transforms such as center(x) and scale(x) are replayed"
            )
        return self._run(self._replay(table))

    def beyond(self, table: Table) -> Flags:
        """Tell which new rows lie outside the range on which a basis was built."""
        if not any(isinstance(s, dict) and "lower_bound" in s for s in self.state.values()):
            return np.zeros(table.rows, dtype=bool)
        self._run(run := self._replay(table))
        return run.beyond

    def require_row_wise(self, table: Table) -> None:
        """Refuse the expression on Dask if these rows show that it depends on other rows."""
        run = self._replay(table)
        if not self._replayed_apart(run, self._run(run)):
            raise self._across_partitions()

    def _across_partitions(self) -> ValueError:
        return ValueError(
            f"{self.code} depends on other rows, which a Dask DataFrame holds in other "
            "partitions. Compute it as a column first"
        )

    def _replay(self, table: Table) -> Evaluation:
        modules = {name: importlib.import_module(path) for name, path in self.modules.items()}
        own = table.select(self.columns)
        return Evaluation(self.code, own, self.context | modules, self.state, learning=False)

    def _replayed_apart(self, whole: Evaluation, values: dict[str, pd.Series]) -> Evaluation | None:
        """Replay on some rows apart from the rest. Return a run, if each gave the same values."""
        if not self.columns:
            return None
        own = Table(whole.columns)
        trials = _trial_rows([*values.values(), *own.values()])
        for rows in [np.arange(min(own.rows, _FEW_ROWS))] if whole.is_row_wise else trials:
            run = self._replay(own.take(rows))
            try:
                if not agree(take(values, rows), self._run(run)):
                    return None
            except ValueError:
                return None
        return run if whole.is_row_wise or self._ignores_similar_rows(own, values) else None

    def _ignores_similar_rows(self, own: Table, values: dict[str, pd.Series]) -> bool:
        """Tell whether rows keep their values beside copies of them that differ in one column.

        This exposes a term over groups even where each group has one row, as in a year of a panel.
        """
        rows = np.linspace(0, own.rows - 1, _FEW_ROWS).astype(np.intp)
        mixed = {}
        for name, column in own.items():
            copies = [np.roll(rows, 1) if other == name else rows for other in own]
            mixed[name] = column.take(np.concatenate([*copies, rows, rows])).reset_index(drop=True)
        try:
            found = self._run(self._replay(Table(mixed)))
        except ValueError:
            return True  # The term need not be defined on made-up rows.
        return agree(take(values, rows), take(found, np.arange(-len(rows), 0)))

    def _keeping(self, replay: Evaluation, learning: Evaluation) -> "Expression":
        """Return the expression with only what a replay used."""
        used = {k: v for k, v in replay.names.items() if k not in BUILT_IN or v is not BUILT_IN[k]}
        modules = {name: v.__name__ for name, v in used.items() if isinstance(v, ModuleType)}
        context = {name: v for name, v in used.items() if name not in modules}
        state = {key: v for key, v in self.state.items() if key in replay.state_read}
        constants = {k: v for k, v in self.state[CONSTANTS].items() if k in replay.state_read}
        state[CONSTANTS] = {key: copy.copy(value) for key, value in constants.items()}
        held = [*context.values(), *constants.values()]
        lookups = [v for v in held if not any(v is given for given in learning.parameters)]
        lookups += [value for own in learning.own_states for value in own.values()]
        if any(may_be_rows(value, learning.table, self.columns) for value in lookups):
            state[HOLDS_ROWS] = True
        context = {name: copy.copy(value) for name, value in context.items()}
        return Expression(self.code, False, tuple(replay.columns), state, context, modules)

    def _run(self, run: Evaluation) -> dict[str, pd.Series]:
        invalid: list[str] = []
        try:
            with np.errstate(all="ignore", invalid="call", call=lambda *_: invalid.append("")):
                result = run.run()
        except Exception as error:
            for name, column in run.columns.items():
                if isinstance(error, TypeError) and infer_dtype(column) == "string":
                    refuse_numbers_as_text(name, column.dropna().unique()[:1000].tolist())
            raise ValueError(f"cannot evaluate {self.code}: {error}") from error
        parts = _split(self.code, result)
        columns = {name: run.table.aligned(name, values) for name, values in parts.items()}
        if invalid and run.columns and "nan" not in self.code:
            complete = ~missing_in(run.columns)
            for name, values in columns.items():
                if undefined := int((values.isna().to_numpy() & complete).sum()):
                    raise ValueError(f"{name} is undefined in {count_rows(undefined)}")
        return columns


def count_rows(rows: int) -> str:
    """Return a number of rows in words."""
    return "1 row" if rows == 1 else f"{rows:,} rows"


def _split(code: str, result: Any) -> dict[str, Any]:
    if isinstance(result, np.ndarray) and result.ndim == 2:
        result = dict(enumerate(result.T, start=1))
    if isinstance(result, dict | pd.DataFrame):
        return {f"{code}[{key}]": result[key] for key in result if not str(key).startswith("__")}
    return {code: result}


def _trial_rows(columns: list[pd.Series]) -> Iterator[Integers]:
    """Yield the rows where other rows would show most: extremes, a missing one, random halves."""
    rows = len(columns[0])
    alone = {rows - 1}
    for column in (columns[0], columns[-1]):
        if (absent := column.isna().to_numpy()).any():
            alone.add(int(absent.argmax()))
        if kind_of(column) in ("f", "i", "u", "b") and not absent.all():
            alone |= {int(column.argmin()), int(column.argmax())}
    yield from (np.array([row]) for row in sorted(alone))
    shuffled = np.random.default_rng(0).choice(rows, min(rows, 2 * _MANY_ROWS), replace=False)
    yield from (half for half in np.array_split(shuffled, 2) if len(half))
