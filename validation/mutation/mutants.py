"""Small faults in the bodies of functions, and how to put one into a running process."""

import ast
import copy
import importlib
import inspect
from dataclasses import dataclass
from pathlib import Path

import numba

_OPERATORS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
# A kernel that reads beyond an array should fail, and not pass by luck.
_CHECKED = {"boundscheck": True}
_PAIRS = [("min", "max"), ("minimum", "maximum"), ("argmin", "argmax"), ("any", "all")]
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}


def _changed(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _faults(node):
    """Yield what may stand in place of a node."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op) if type(op) in _OPERATORS:
            yield _changed(node, op=_OPERATORS[type(op)]())
        case ast.Compare(ops=ops):
            for i, op in enumerate(ops):
                yield _changed(node, ops=[*ops[:i], _OPERATORS[type(op)](), *ops[i + 1 :]])
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield _changed(node, value=not value)
        case ast.Constant(value=int(value) | float(value)):
            yield _changed(node, value=value + 1)
        case ast.Name(id=name) if name in _OPPOSITES:
            yield _changed(node, id=_OPPOSITES[name])
        case ast.Attribute(attr=name) if name in _OPPOSITES:
            yield _changed(node, attr=_OPPOSITES[name])
        case ast.Expr(value=ast.Call()) | ast.Raise():
            # Skipped and not deleted, so that the function keeps its closure.
            skipped = ast.If(ast.Constant(False), [copy.copy(node)], [])
            yield ast.fix_missing_locations(ast.copy_location(skipped, node))


def _running_nodes(node):
    """Yield a node and all below it, except annotations, messages and zip's ``strict``."""
    yield node
    if not isinstance(node, ast.JoinedStr | ast.Raise):
        annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
        for child in ast.iter_child_nodes(node):
            if child not in annotations and getattr(child, "arg", None) != "strict":
                yield from _running_nodes(child)


@dataclass(frozen=True)
class Mutant:
    path: Path
    tree: ast.Module
    names: tuple[str, ...]
    compiled: bool
    statement: ast.stmt
    node: ast.AST
    fault: ast.AST

    def __str__(self):
        before, after = (ast.unparse(node).split("\n")[0][:70] for node in (self.node, self.fault))
        return f"{self.path}:{self.node.lineno}:{self.node.col_offset}  {before}  ->  {after}"

    def install(self):
        """Change the function for the rest of this process's life."""
        self.node.__class__, self.node.__dict__ = type(self.fault), vars(self.fault)
        module = importlib.import_module(".".join(self.path.with_suffix("").parts))
        code, target = compile(self.tree, module.__file__, "exec"), module
        for name in self.names:
            code = next(c for c in code.co_consts if getattr(c, "co_name", None) == name)
            target = inspect.getattr_static(target, name)
        for wrapped in ("py_func", "fget", "func", "__func__"):
            target = getattr(target, wrapped, target)
        target.__code__ = code
        if self.compiled:
            for name, value in list(vars(module).items()):
                if hasattr(value, "py_func") and value.__module__ == module.__name__:
                    setattr(
                        module, name, numba.jit(**value.targetoptions | _CHECKED)(value.py_func)
                    )


def _functions(node, names=()):
    for child in node.body:
        if isinstance(child, ast.ClassDef):
            yield from _functions(child, (*names, child.name))
        elif isinstance(child, ast.FunctionDef):
            yield child, (*names, child.name)


def mutants_of(path):
    tree = ast.parse(path.read_text())
    for function, names in _functions(tree):
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        compiled = "kernel" in decorators or "subroutine" in decorators
        for statement in function.body:
            for node in _running_nodes(statement):
                statement = node if isinstance(node, ast.stmt) else statement
                for fault in _faults(node):
                    yield Mutant(path, tree, names, compiled, statement, node, fault)
