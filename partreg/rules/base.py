"""What a rule is."""

from abc import ABC, abstractmethod
from dataclasses import fields, is_dataclass

from partreg.partitions.base import Partition
from partreg.rules.training import TrainingSet


class Rule(ABC):
    """A way to cut the predictor space. A rule of your own defines only ``build``.

    Attributes
    ----------
    follows_y : bool
        Whether the cells are placed to fit y. Ordinary intervals then fail, so such a rule is
        given half of the rows and the estimates use the rest.
    honest : bool
        If False, a rule that follows y uses all rows for both, and has no standard errors.
    """

    honest: bool = True

    @property
    def follows_y(self) -> bool:
        """Whether the cells are placed to fit y."""
        return False

    @property
    def automatic(self) -> bool:
        """Whether the size is chosen from the data, up to ``training.most_cells``."""
        return False

    @abstractmethod
    def build(self, training: TrainingSet) -> Partition:
        """Make a partition.

        Parameters
        ----------
        training : TrainingSet

        Returns
        -------
        Partition
        """

    def __str__(self) -> str:
        """Return the rule's name and the options that differ from their defaults."""
        if not is_dataclass(self):
            return type(self).__name__
        options: list[str] = []
        for option in fields(self):
            value = getattr(self, option.name)
            if type(value) is not type(option.default) or value != option.default:
                options.append(f"{option.name}={getattr(value, '__name__', None) or repr(value)}")
        return f"{type(self).__name__}({', '.join(options)})"
