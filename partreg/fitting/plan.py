"""All that a model has been asked to do."""

from dataclasses import dataclass
from typing import Any

from partreg.core.solvers.base import Loss
from partreg.fitting.fitted import Task
from partreg.fitting.options import Settings
from partreg.rules.base import Rule


@dataclass(frozen=True)
class Plan:
    """A model's validated options. See ``PartitionRegression``."""

    rule: Rule
    loss: Loss
    settings: Settings
    deriv: int
    at: str | dict[str, Any]
    weights: str
    shared_cells: bool
    task: Task
