"""A fit together with its rows, and the parts that are measured on them when first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from partreg.core.solvers.base import Fit
from partreg.core.support.parallel import serial_blas
from partreg.fitting.fitted import NO_ROWS, Fitted, Unavailable
from partreg.fitting.rows import InputRows
from partreg.fitting.solving import solve_again

Value = TypeVar("Value")


class Estimation:
    """A fitted value, with the rows that made it unless it came from a file without them.

    Attributes
    ----------
    fitted : Fitted
        With the parts that have been measured so far.
    """

    def __init__(
        self, fitted: Fitted, rows: InputRows | None = None, fit: Fit | None = None
    ) -> None:
        self.fitted, self._rows, self._fit = fitted, rows, fit
        self._remembered: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimation, (self.fitted, self._rows, self._fit)

    def of(self, fitted: Fitted) -> "Estimation":
        """Return the estimation of another fitted value from the same solve."""
        return Estimation(fitted, self._rows, self._fit)

    def measured(self, *parts: "Part[Any]") -> Fitted:
        """Return the fitted value, measuring these parts on the rows if need be."""
        for wanted in parts:
            if wanted.name not in self.fitted.parts:
                found = wanted.measure(self)
                self.fitted = self.fitted.with_parts(**{wanted.name: found})
        return self.fitted

    def remembered(self, find: Callable[[Fitted, Fit], Value]) -> Value:
        """Return what a function finds from the solved fit, calling it once. No file keeps that."""
        if find not in self._remembered:
            self._remembered[find] = find(self.fitted, self.fit)
        return self._remembered[find]

    @property
    def has_rows(self) -> bool:
        """Whether the rows are at hand, as they are unless this was loaded without them."""
        return self._rows is not None

    @property
    def rows(self) -> InputRows:
        """The rows that the model was given."""
        if self._rows is None:
            raise ValueError(NO_ROWS)
        return self._rows

    @property
    def fit(self) -> Fit:
        """The fit to the estimation rows. After loading, it is found again in the stored cells."""
        if self._fit is None:
            self._fit = solve_again(self.fitted, self.rows)
        return self._fit


class Part(Generic[Value]):
    """Makes a function of an estimation into a part of its fitted value, under the same name.

    The function runs once, and a file keeps its value, so a model without its rows still answers.
    """

    def __init__(self, measure: Callable[[Estimation], Value | Unavailable]) -> None:
        self.name, self.measure = measure.__name__, serial_blas(measure)
        self.__doc__ = measure.__doc__

    def __call__(self, estimation: Estimation) -> Value:
        """Return the part, or an error that says why there is none."""
        return estimation.measured(self).part(self.name)


def or_reason(find: Callable[..., Value], *arguments: Any) -> Value | Unavailable:
    """Return what a function finds, or why it refuses."""
    try:
        return find(*arguments)
    except ValueError as error:
        return Unavailable(str(error))
