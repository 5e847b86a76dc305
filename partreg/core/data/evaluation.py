"""A term's Python, run one step at a time so that what it learns from the rows can be replayed."""

import ast
import builtins
import copy
import datetime
import numbers
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from keyword import iskeyword
from types import ModuleType
from typing import Any
from unicodedata import is_normalized

import numpy as np
import pandas as pd

from partreg.core.data.columns import (
    as_number,
    blanked,
    each_column,
    is_collection,
    kind_of,
    missing_in,
    unrounded,
    widened,
)
from partreg.core.data.operations import (
    Step,
    Value,
    choose,
    handles_missing,
    has_rows,
    is_users_own,
    keeping_missing,
    names_missing,
    on_complete_rows,
    require_comparable,
    sorts_into_classes,
)
from partreg.core.data.tables import Table, as_series
from partreg.core.data.text import tidy
from partreg.core.data.transforms import (
    BUILT_IN,
    baseline_of,
    categories,
    is_stateful,
    is_transform,
    replayable,
)
from partreg.core.data.variables import tidied

# The key in a term's state of the values that it computed once, such as x.mean(), by their code.
CONSTANTS = "<constants>"
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_SCALARS = (numbers.Number, str, bytes, np.generic, datetime.date, datetime.timedelta, pd.Period)
_STEPWISE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute, ast.Subscript)
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Slice)
_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)


def parse_code(code: str) -> tuple[ast.expr, dict[str, str]]:
    """Return a term's syntax tree, and the column behind each name that replaced a quoted one."""
    aliases: dict[str, str] = {}
    taken = set(re.findall(r"\w+", _QUOTED.sub(" ", code)))

    def unquoted(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        alias = re.sub(r"\W|^(?=\d)", "_", match[2])
        if not alias.isidentifier() or iskeyword(alias) or not is_normalized("NFKC", alias):
            alias = "_" + re.sub(r"\W", "_", alias, flags=re.ASCII)
        while aliases.get(alias, match[2]) != match[2] or (alias != match[2] and alias in taken):
            alias += "_"
        aliases[alias] = match[2]
        return f" {alias} "

    return ast.parse(_QUOTED.sub(unquoted, code).strip(), mode="eval").body, aliases


class Evaluation:
    """One run of a term on a table.

    While ``learning``, each part that comes out as a constant, such as ``x.mean()``, is put in
    ``state`` beside what the stateful transforms learn. Otherwise both are read from it.

    Attributes
    ----------
    columns, names, state_read : dict
        The columns, the names in ``scope`` and the keys of the state that the run used.
    parameters : list
        The arguments that were given to transforms, such as knots and levels.
    own_states : list of dict
        The state of each transform that is the caller's own.
    is_row_wise : bool
        Whether every step was of a kind that is known to need no other rows.
    beyond : ndarray of bool
        The rows outside the range on which a basis was built.
    learnt_from_rows : bool
        Whether a constant came from the columns. Transforms count only if the table is partial.
    """

    def __init__(
        self,
        code: str,
        table: Table,
        scope: Mapping[str, Any],
        state: dict[str, Any],
        *,
        learning: bool,
    ) -> None:
        self.table, self.scope, self.state, self.learning = table, scope, state, learning
        self.tree, self.aliases = parse_code(code)
        self.index = pd.RangeIndex(table.rows) if table.index is None else table.index
        self.columns: dict[str, pd.Series] = {}
        self.names: dict[str, Any] = {}
        self.state_read: dict[str, None] = {}
        self.parameters: list[Any] = []
        self.own_states: list[dict[str, Any]] = []
        self.is_row_wise = True
        self.beyond = np.zeros(table.rows, dtype=bool)
        self.learnt_from_rows = False
        self._lookups = 0

    def run(self) -> Any:
        """Return the term's value."""
        return self._value(self.tree).held

    def _value(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Constant):
            return Value(node.value)
        if isinstance(node, ast.Name):
            return self._name(node.id)
        key, lookups = ast.unparse(node), self._lookups
        if not self.learning and key in self.state.get(CONSTANTS, ()):
            self.state_read[key] = None
            return Value(self.state[CONSTANTS][key])
        step, held = self._call(node) if _is_plain_call(node) else self._operation(node)
        of_columns = any(True for _ in step.columns())
        if (of_columns or self.learning) and has_rows(held, self.index):
            if of_columns or not isinstance(held, pd.DataFrame):
                self.is_row_wise &= of_columns
                return Value(held, by_row=True)
        elif self._is_constant(held) and not (of_columns and isinstance(node, _CONTAINERS)):
            if self.learning and self._lookups > lookups:
                self.state.setdefault(CONSTANTS, {})[key] = held
                self.learnt_from_rows |= of_columns and self._reads_table(node)
            return Value(held)
        return Value(held, step=step if of_columns else None)

    def _is_constant(self, held: Any) -> bool:
        if isinstance(held, tuple) and any(has_rows(part, self.index) for part in held):
            return False
        return isinstance(held, (*_SCALARS, np.ndarray)) or is_collection(held)

    def _reads_table(self, node: ast.expr) -> bool:
        names = (self.aliases.get(n.id, n.id) for n in ast.walk(node) if isinstance(n, ast.Name))
        return any(name in self.columns or name == "Q" for name in names)

    def _column(self, name: str, *, as_stored: bool = False) -> Value:
        self._lookups += 1
        series = self.columns[name] = self.table.column(name)
        if as_stored:
            return Value(series, by_row=True)
        if series.dtype.kind == "f":
            written = self._literals(float)
            series = unrounded(series, [*written, *(-number for number in written)])
        series = widened(series)
        # Text is tidied, unless the term's own text has stray spaces or is blank, as in g == ' '.
        if series.dtype.kind == "O" and all(tidy(text) == text for text in self._literals(str)):
            series = tidied(series)
        return Value(series, by_row=True)

    def _literals(self, kind: type) -> list[Any]:
        found = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name) and node.id not in self.table:
                value = self.scope.get(node.id)
                found += [*value] if isinstance(value, list | tuple | set | dict) else [value]
            elif isinstance(node, ast.Constant):
                found.append(node.value)
        return [value for value in found if isinstance(value, kind)]

    def _outside(self, name: str) -> Any:
        """Return what a name means outside the data. Only a function can replace a built-in."""
        if name in self.scope and (name not in BUILT_IN or callable(self.scope[name])):
            return self.scope[name]
        return BUILT_IN.get(name, getattr(builtins, name, None))

    def _name(self, name: str, *, may_be_column: bool = True) -> Value:
        name = self.aliases.get(name, name)
        held = self._outside(name)
        if (may_be_column and name in self.table) or (held is None and name not in self.scope):
            return self._column(name)
        if name in self.scope and held is self.scope[name]:
            self.names[name] = held
        self._lookups += not callable(held) and not isinstance(held, ModuleType)
        if type(held).__module__.startswith(("polars.series", "pyarrow")):
            held = as_series(name, held)
        by_row = self.learning and kind_of(held) != "" and has_rows(held, self.index)
        self.is_row_wise &= not by_row
        return Value(widened(held), by_row)

    def _operation(self, node: ast.expr) -> tuple[Step, Any]:
        function, children = self._compiled(node)
        step = Step(function, [*map(self._value, children)])
        operator = getattr(node, "op", None)
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            flags = all(kind_of(argument.held) == "b" for argument in step.arguments)
            if isinstance(operator, ast.BitXor) and not flags and self.learning:
                power = ast.unparse(ast.BinOp(children[0], ast.Pow(), children[1]))
                raise ValueError(
                    f"^ is not a power in Python. Write I({power.replace(' ** ', '**')})"
                )
            if isinstance(operator, _LOGICAL):
                # Nullable booleans already know that true or unknown is true.
                return step, step.on()
            # A fit saved by version 0.2, which has no constants, took a sum of booleans as "or".
            as_saved = isinstance(operator, ast.Add) and CONSTANTS not in self.state
            if not (flags and (isinstance(operator, ast.Mult) or as_saved)):
                step = _on_numbers(step)
        if isinstance(node, _CONTAINERS) or not any(True for _ in step.columns()):
            return step, step.on()
        if isinstance(node, ast.Compare):
            require_comparable([argument.held for argument in step.arguments])
        row_wise = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare)
        self.is_row_wise &= row_wise
        if not isinstance(node, _STEPWISE) and handles_missing(function):
            return step, step.on()
        if isinstance(node, ast.Attribute) and (step.arguments[0].by_row or callable(step.on())):
            return step, step.on()
        return step, keeping_missing(step, self.index, row_wise=row_wise)

    def _compiled(self, node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
        """Return a node as a function of its operands, or if it has a scope, of its names."""
        children: list[ast.expr] = []
        spreads = any(isinstance(part, ast.Starred) for part in ast.iter_child_nodes(node))
        if isinstance(node, _STEPWISE + _CONTAINERS) and not spreads:

            def operand(part: Any) -> Any:
                if isinstance(part, list):
                    return [*map(operand, part)]
                if not isinstance(part, ast.expr):
                    return part
                children.append(part)
                return ast.Name(f"_{len(children) - 1}")

            fields = {name: operand(part) for name, part in ast.iter_fields(node)}
            body: ast.expr = type(node)(**fields)
            if isinstance(node, ast.Slice):
                ends = [part or ast.Constant(None) for part in fields.values()]
                body = ast.Call(ast.Name("slice"), ends, [])
            names = [f"_{number}" for number in range(len(children))]
        else:
            used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            known = (self.table, self.aliases, self.scope, BUILT_IN)
            body, names = node, sorted(n for n in used if any(n in place for place in known))
            children = [*map(ast.Name, names)]
        return eval(f"lambda {', '.join(names)}: ({ast.unparse(body)})", {}), children

    def _callee(self, node: ast.expr) -> Value:
        """Return the function of a call, which a column of the same name does not hide."""
        match node:
            case ast.Name(id=name):
                if self.learning and self._outside(name) is BUILT_IN["exp10"]:
                    raise ValueError("exp10 is not offered. Write I(10**x)")
                return self._name(name, may_be_column=False)
            case ast.Attribute(value=ast.Name(id=name), attr=attribute):
                module = self._outside(name)
                if isinstance(module, ModuleType) and hasattr(module, attribute):
                    return Value(getattr(self._name(name, may_be_column=False).held, attribute))
        return self._value(node)

    def _call(self, node: Any) -> tuple[Step, Any]:
        callee = self._callee(node.func)
        function, keywords = replayable(callee.held), [k.arg for k in node.keywords]
        if function is BUILT_IN["Q"]:
            column = self._column(self._value(node.args[0]).held)
            return Step(widened, [column]), column.held
        nodes = [*node.args, *(keyword.value for keyword in node.keywords)]
        if function is categories and getattr(nodes[0], "id", None) in self.table:
            arguments = [self._column(nodes[0].id, as_stored=True), *map(self._value, nodes[1:])]
        else:
            arguments = [*map(self._value, nodes)]

        def call(function: Any, *values: Any, **more: Any) -> Any:
            named = dict(zip(keywords, values[len(node.args) :], strict=True))
            result = replayable(function)(*values[: len(node.args)], **more | named)
            if hasattr(result, "__formulaic_metadata__"):
                is_category = result.__formulaic_metadata__.kind.value == "categorical"
                result = result.__wrapped__
                return pd.Categorical(result) if is_category and self.learning else result
            return result

        step = Step(call, [callee, *arguments])
        held = [argument.held for argument in arguments]
        if is_transform(function):
            self.parameters += held[1:]
        if function is categories:
            if self.learning and (baseline := call(baseline_of, *held)) is not None:
                self.state[ast.unparse(node)] = {"baseline": baseline}
            self.state_read[ast.unparse(node)] = None
            return step, step.on()
        if is_stateful(function):
            return step, self._transform(ast.unparse(node), step, call)
        if function is BUILT_IN["I"] or not any(True for _ in step.columns()):
            return step, step.on()
        if (chosen := self._chosen(function, step, held, keywords)) is not None:
            return step, chosen
        if getattr(function, "__name__", "") in ("isin", "eq", "ne"):
            require_comparable([getattr(function, "__self__", None), *held[:2]])
        is_ufunc = isinstance(function, np.ufunc)
        self.is_row_wise &= is_ufunc
        if is_ufunc and function.__name__.startswith(("logical_", "bitwise_", "invert")):
            operator = getattr(np, function.__name__.replace("logical", "bitwise"))
            if all(kind_of(value) == "b" for value in held):
                return step, operator(*held)
        elif is_ufunc or (callee.step is None and step.absent().any()):
            step = _on_numbers(step, only_missing=not is_ufunc)
        given = [function, *(argument.held for argument in arguments if not argument.by_row)]
        if names_missing(keywords) or any(map(handles_missing, given)):
            return step, step.exactly()
        if any(map(is_users_own, given)):
            return step, self._own_function(ast.unparse(node), step)
        return step, keeping_missing(step, self.index, row_wise=is_ufunc)

    def _own_function(self, key: str, step: Step) -> Any:
        """Call a function of the user's, which may fill missing values unless it gives classes."""
        self.state_read[key] = None
        if self.learning or key in self.state:
            result = keeping_missing(step, self.index, row_wise=False, may_fill=True)
            # A few new rows could not show which kind of function it is.
            if self.learning and not sorts_into_classes(step, result, self.index):
                self.state[key] = {"fills": True}
            if key in self.state or not step.absent().any():
                return result
        return keeping_missing(step, self.index, row_wise=False)

    def _chosen(self, function: Any, step: Step, held: list[Any], keywords: list[str]) -> Any:
        """Return the result of a call that picks among values, if any is missing. Else None."""
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        is_method = isinstance(owner, pd.Series) and name in ("where", "mask")
        if not (is_method or function is np.where or function is np.select):
            return None
        if any(map(callable, held)) or set(keywords) - {"other", "default"}:
            return None
        if not step.absent().any():
            return None
        if function is np.select:
            return choose(held[0], [*held[1], [*held, 0][2]], self.index)
        choices = [owner, [*held, np.nan][1]] if is_method else held[1:]
        return choose(held[:1], choices[::-1] if name == "mask" else choices, self.index)

    def _transform(self, key: str, step: Step, call: Callable[..., Any]) -> Any:
        """Run a stateful transform, which learns from the rows that have no missing value."""
        function, step = replayable(step.arguments[0].held), _on_numbers(step)
        state = self.state.setdefault(key, {}) if self.learning else self.state.get(key, {})
        self.state_read[key] = None
        if not is_transform(function):
            self.own_states.append(state)
            self.is_row_wise = False

        def with_state(state: dict[str, Any], *, extend: bool) -> Step:
            more = {"extrapolation": "extend"} if extend and function is BUILT_IN["bs"] else {}
            return Step(lambda *values: call(*values, _state=state, **more), step.arguments)

        if not self.learning:
            if "lower_bound" in state and not state.get("cyclic"):
                x = np.asarray(next(step.columns()))
                self.beyond |= (x < state["lower_bound"]) | (x > state["upper_bound"])
            replay = with_state(copy.deepcopy(state), extend=True)
            if (absent := step.absent()).all():
                # Some transforms cannot run on no rows, so they get stand-ins for missing ones.
                filled = replay.on(lambda c: each_column(c, lambda v: np.zeros(len(v))))
                return blanked(filled, absent, self.index)
            return on_complete_rows(replay, self.index)
        result = on_complete_rows(with_state(state, extend=False), self.index)
        if self.table.partial:
            # If quite different rows give another state, the transform has learnt from the rows.
            other: dict[str, Any] = {}
            with suppress(Exception):
                with_state(other, extend=True).on(lambda column: 2 * abs(column) + 1)
            self.learnt_from_rows |= repr(other) != repr(state)
        return result


def _is_plain_call(node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return False
    starred = any(isinstance(argument, ast.Starred) for argument in node.args)
    return not starred and all(keyword.arg for keyword in node.keywords)


def _on_numbers(step: Step, *, only_missing: bool = False) -> Step:
    """Return a step whose booleans are 0 and 1, and missing values NaN, as numpy expects."""

    def numeric(value: Value) -> Value:
        if not value.by_row or (only_missing and not missing_in(value.held).any()):
            return value
        return Value(as_number(value.held), by_row=True)

    return Step(step.function, [*map(numeric, step.arguments)])
