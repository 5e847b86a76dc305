"""Runs ordinary Python and NumPy code on unknown numbers, and has z3 check every path.

Arithmetic is exact: a proof covers all real or whole values, and says nothing about rounding.
"""

import operator
from fractions import Fraction

import numpy as np
import z3

_TIMEOUT_MS = 30_000


class Path:
    """One run of a claim: the branches that it takes, and what it has assumed."""

    def __init__(self, turns):
        self.turns, self.taken, self.facts, self.others = turns, [], [], []

    def reals(self, names):
        return [Symbol(z3.Real(name), self) for name in names.split()]

    def integers(self, names):
        return [Symbol(z3.Int(name), self) for name in names.split()]

    def assume(self, *conditions):
        self.facts += map(_term, conditions)

    def allows(self, *conditions):
        """Return values that meet the conditions on this path, or None if there are none."""
        solver = z3.Solver()
        solver.add(*self.facts, *conditions)
        # In a shared context, z3's search depends on which claims it met before.
        solver = solver.translate(z3.Context())
        solver.set(timeout=_TIMEOUT_MS)
        verdict = solver.check()
        if verdict == z3.unknown:
            raise RuntimeError(f"z3 could not decide: {solver.reason_unknown()}")
        return solver.model() if verdict == z3.sat else None

    def branch(self, condition):
        if len(self.taken) < len(self.turns):
            turn = self.turns[len(self.taken)]
        else:
            turn = self.allows(condition) is not None
            if turn and self.allows(z3.Not(condition)) is not None:
                self.others.append([*self.taken, False])
        self.taken.append(turn)
        self.facts.append(condition if turn else z3.Not(condition))
        return turn


def _term(value):
    if isinstance(value, Symbol):
        return value.term
    if isinstance(value, bool | np.bool_):
        return z3.BoolVal(bool(value))
    return (
        z3.IntVal(int(value))
        if isinstance(value, int | np.integer)
        else z3.RealVal(Fraction(value))
    )


def _real(term):
    return z3.ToReal(term) if term.is_int() else term


def _method(operation, reflected=False):
    def apply(self, other):
        if isinstance(other, np.ndarray):
            return NotImplemented
        terms = self.term, _term(other)
        return Symbol(operation(*(terms[::-1] if reflected else terms)), self.path)

    return apply


def _divide(a, b):
    return _real(a) / _real(b)


class Symbol:
    """An unknown number or truth value. Asking whether it is true splits the path."""

    def __init__(self, term, path):
        self.term, self.path = term, path

    __add__ = __radd__ = _method(operator.add)
    __mul__ = __rmul__ = _method(operator.mul)
    __sub__, __rsub__ = _method(operator.sub), _method(operator.sub, reflected=True)
    __truediv__, __rtruediv__ = _method(_divide), _method(_divide, reflected=True)
    __lt__, __le__, __eq__ = _method(operator.lt), _method(operator.le), _method(operator.eq)
    __gt__, __ge__, __ne__ = _method(operator.gt), _method(operator.ge), _method(operator.ne)
    __and__, __or__ = _method(z3.And), _method(z3.Or)

    def __bool__(self):
        return self.path.branch(self.term)

    def __neg__(self):
        return 0 - self

    def __abs__(self):
        return self if self >= 0 else -self

    def __floordiv__(self, divisor):
        if not divisor > 0:
            raise ZeroDivisionError("only positive divisors are modelled")
        quotient = Symbol(z3.FreshInt(), self.path)
        self.path.assume(quotient * divisor <= self, self < (quotient + 1) * divisor)
        return quotient

    def __ceil__(self):
        return -(-self // 1)


def counterexample(claim):
    """Return values for which ``claim(path)`` is false, or None if it holds for all of them."""
    pending = [[]]
    while pending:
        path = Path(pending.pop())
        conclusion = _term(claim(path))
        if path.allows() is None:
            raise ValueError("the assumptions contradict each other, so they would prove anything")
        if (model := path.allows(z3.Not(conclusion))) is not None:
            return model
        pending += path.others
    return None
