"""A statement that options do not combine, and the refusal that follows from it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Restriction(NamedTuple):
    """Any of ``options`` cannot go with any of ``others``, or if ``needs``, needs one of them.

    Options are named as users write them, and several are separated by " | ". The ``message`` may
    refer to the ``{option}`` and the ``{other}`` that are in use.
    """

    options: str
    others: str
    message: str = "{option} needs {other}"
    needs: bool = False

    def broken_by(self, used: Collection[str]) -> str:
        """Return the message if these options break the restriction, and otherwise nothing."""
        found = [option for option in self.options.split(" | ") if option in used]
        others = [other for other in self.others.split(" | ") if other in used]
        if not found or bool(others) == self.needs:
            return ""
        return self.message.format(option=found[0], other=(others or [self.others])[0])


def refuse(restrictions: Iterable[Restriction], used: Collection[str]) -> None:
    """Raise an error for the first restriction that these options break."""
    for restriction in restrictions:
        if message := restriction.broken_by(used):
            raise ValueError(message)
