"""Formulas parsed into terms."""

from functools import lru_cache
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Token

from partreg.core.data.expression import Expression
from partreg.core.data.tables import Table

Term = tuple[Expression, ...]


def _refuse_arithmetic(node: Any) -> None:
    """Refuse what looks like arithmetic, but which a formula would read as the column alone."""
    if not isinstance(node, ASTNode):
        return
    for operand in node.args:
        _refuse_arithmetic(operand)
    symbol, operands = node.operator.symbol, [*node.args]
    if symbol not in ("**", "^", "*", ":", "/") or len(operands) != 2:
        return
    texts = [o.token if isinstance(o, Token) else "(...)" for o in operands]
    if symbol in ("**", "^"):
        wrong, meant = isinstance(operands[0], Token), "**".join(texts)
    else:
        wrong = any(isinstance(o, Token) and o.kind is Token.Kind.VALUE for o in operands)
        wrong |= isinstance(operands[0], Token) and texts[0] == texts[1]
        meant = (" / " if symbol == "/" else " * ").join(texts)
    if wrong:
        raise ValueError(f"{symbol.join(texts)} is not arithmetic in a formula. Write I({meant})")


@lru_cache(maxsize=256)
def _parse(formula: str, columns: tuple[str, ...]) -> Any:
    try:
        _refuse_arithmetic(DefaultFormulaParser().get_ast(formula))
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
