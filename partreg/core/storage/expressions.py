"""Which formula expressions a saved model may run without being trusted."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.columns import is_collection
from partreg.core.data.evaluation import CONSTANTS, parse_code
from partreg.core.data.expression import HOLDS_ROWS, NEEDS_ROWS, Expression
from partreg.core.storage.values import Encoder

_TRANSFORMS = {
    *("C", "I", "Q", "Treatment", "center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc"),
    *("lag", "log", "log2", "log10", "exp", "exp2", "exp10", "abs"),
}
# The most arguments that each may take: one more would be an array to overwrite.
_NUMPY = {name: value.nin for name, value in vars(np).items() if isinstance(value, np.ufunc)}
_NUMPY |= {"where": 3, "clip": 3, "round": 2}
_CONSTANTS = {"pi", "e", "inf", "nan"}
_DATE_PARTS = {"year", "quarter", "month", "day", "dayofweek", "dayofyear", "hour", "minute"}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr)
# Stands for a value from the caller's scope that was not stored.
NOT_STORED = "<not stored>"


def without_code(expression: Expression, keep_data: bool) -> Expression:
    """Leave out of an expression the user's functions, and unless asked, what may be rows."""
    private = HOLDS_ROWS in expression.state and not keep_data

    def is_stored(value: Any) -> bool:
        try:
            Encoder()(value)
        except TypeError:
            return False
        return not (private and is_collection(value))

    def listed(values: dict[str, Any]) -> dict[str, Any]:
        unstored = set | frozenset | pd.api.extensions.ExtensionArray
        return {k: [*v] if isinstance(v, unstored) else v for k, v in values.items()}

    parts = {key: listed(part) for key, part in expression.state.items() if isinstance(part, dict)}
    if not all(is_stored(value) for part in parts.values() for value in part.values()):
        return expression.needing_rows()
    context = {k: v if is_stored(v) else NOT_STORED for k, v in listed(expression.context).items()}
    return replace(expression, state=expression.state | parts, context=context)


def is_safe(expression: Expression) -> bool:
    """Tell whether an expression is only arithmetic on columns and known transforms."""
    if expression.is_column or NEEDS_ROWS in expression.state:
        return True
    if any(module != "numpy" for module in expression.modules.values()):
        return False
    if any(map(callable, expression.state.get(CONSTANTS, {}).values())):
        return False
    try:
        tree, aliases = parse_code(expression.code)
    except SyntaxError:
        return False
    return _Checker(expression, set(aliases)).value(tree)


class _Checker:
    def __init__(self, expression: Expression, aliases: set[str]) -> None:
        context = expression.context
        self.columns = {*expression.columns, *aliases}
        self.numpy = {"np", *expression.modules} - {*context, *self.columns}
        self.numbers = {name for name, value in context.items() if isinstance(value, int | float)}
        self.context = set(context)
        self.constants = expression.state.get(CONSTANTS, {})
        self.arities = {name: 1 for name in _TRANSFORMS if name in _NUMPY or name == "exp10"}
        self.arities |= {n: v.nin for n, v in context.items() if isinstance(v, np.ufunc)}

    def is_constant(self, node: ast.expr) -> bool:
        """Tell whether a part is never run, because its value was stored."""
        is_always_run = isinstance(node, ast.Name | ast.Constant | ast.Starred)
        return not is_always_run and ast.unparse(node) in self.constants

    def value(self, node: ast.expr) -> bool:
        if self.is_constant(node):
            return True
        match node:
            case ast.Constant(value=str() as text):
                # formulaic pastes the text of a call into more code, where a quote would end it.
                return not set(text) & set("'\"\\`")
            case ast.Constant():
                return isinstance(node.value, int | float | None)
            case ast.Name(id=name):
                return name in self.columns or name in self.context
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return all(map(self.value, items))
            case ast.UnaryOp(operand=operand):
                return self.value(operand)
            case ast.Compare(left=left, comparators=others):
                return all(map(self.value, [left, *others]))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                # A power of plain integers could take for ever.
                small = isinstance(right, ast.Constant) and isinstance(left, ast.Constant)
                bounded = small and all(abs(ast.literal_eval(side)) < 100 for side in (left, right))
                return self.operands(left, right) and (self.reads_column(node) or bounded)
            case ast.BinOp(left=left, op=operator, right=right):
                return isinstance(operator, _OPERATORS) and self.operands(left, right)
            case ast.Attribute(value=ast.Name(id=name), attr=attribute):
                return name in self.numpy and attribute in _CONSTANTS
            case ast.Attribute(value=ast.Attribute(value=ast.Name(id=name), attr="dt"), attr=part):
                return name in self.columns and part in _DATE_PARTS
            case ast.Call(args=arguments, keywords=keywords):
                named = all(k.arg and not k.arg.startswith("_") for k in keywords)
                values = [*arguments, *(keyword.value for keyword in keywords)]
                return named and self.call(node) and all(map(self.value, values))
        return False

    def call(self, node: ast.Call) -> bool:
        match node.func:
            case ast.Name(id=name) if name in self.arities:
                return not node.keywords and len(node.args) <= self.arities[name]
            case ast.Name(id=name):
                return name in _TRANSFORMS and name not in self.context
            case ast.Attribute(value=ast.Name(id="contr"), attr="treatment"):
                return "contr" not in self.context
            case ast.Attribute(value=ast.Name(id=name), attr=function) if name in self.numpy:
                return not node.keywords and 0 < len(node.args) <= _NUMPY.get(function, 0)
        return False

    def operands(self, *nodes: ast.expr) -> bool:
        """Accept numbers and columns, but not text or lists, which arithmetic could blow up."""
        for node in nodes:
            if self.is_constant(node):
                if isinstance(self.constants[ast.unparse(node)], str | bytes | list | tuple):
                    return False
                continue
            text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            other = isinstance(node, ast.Name) and node.id not in self.columns | self.numbers
            if text or other or isinstance(node, ast.List | ast.Tuple) or not self.value(node):
                return False
        return True

    def reads_column(self, node: ast.expr) -> bool:
        if self.is_constant(node):
            return isinstance(self.constants[ast.unparse(node)], float)
        if isinstance(node, ast.Call) or (isinstance(node, ast.Name) and node.id in self.columns):
            return True
        parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        return any(map(self.reads_column, parts))
