"""The calibration table: every output that makes a 95% claim, crossed with every hazard."""

from collections.abc import Callable
from dataclasses import dataclass

from validation.calibration import outputs as read
from validation.calibration import studies
from validation.calibration.cases import TARGETS, Case
from validation.calibration.hazards import HAZARDS


@dataclass(frozen=True)
class Output:
    """The study whose fit gives an output, how to read it, and the traits that hazards ask about.

    Where there is no textbook interval, ``excess`` is the most that it may be wider on the plain
    design than it needs to be.
    """

    study: Callable
    read: Callable
    traits: str = ""
    excess: float = 1.5


_EFFECT = "arms linear"
# A forest's bias is not known, so its intervals allow for a large one everywhere.
_FOREST_EXCESS = 2.0

OUTPUTS = {
    "cell intervals": Output(studies.curve, read.cells),
    "cell coefficients": Output(studies.curve, read.cell_coefficients),
    "contrasts": Output(studies.curve, read.contrasts),
    "joint test": Output(studies.curve, read.joint_test),
    "spread": Output(studies.curve, read.spread),
    "cell medians": Output(studies.curve, read.cell_quantiles(0.5), "quantile"),
    "cell upper quartiles": Output(studies.curve, read.cell_quantiles(0.75), "quantile"),
    "curve intervals": Output(studies.curve, read.curve),
    "band": Output(studies.curve, read.band),
    "model test": Output(studies.curve, read.model_test),
    "new y": Output(studies.curve, read.new_y, "prediction"),
    "polynomial test": Output(studies.flat, read.null_test(1)),
    "monotonicity test": Output(studies.flat, read.null_test("increasing")),
    "convexity test": Output(studies.flat, read.null_test("convex")),
    "lower bound test": Output(studies.flat, read.bound_test("lower")),
    "upper bound test": Output(studies.flat, read.bound_test("upper")),
    "group test": Output(studies.groups, read.group_test, "arms"),
    "group difference band": Output(studies.groups, read.group_difference, "arms"),
    "control coefficient": Output(studies.controlled, read.control),
    "cell slopes": Output(studies.controlled, read.cell_slopes),
    "slope of a line": Output(studies.controlled, read.line_slope),
    "derivative intervals": Output(studies.controlled, read.curve),
    "derivative band": Output(studies.controlled, read.band),
    "median fit's cells": Output(studies.median, read.fitted_quantiles, "quantile"),
    "median fit's band": Output(studies.median, read.band, "quantile"),
    "tree's leaves": Output(studies.tree, read.cells, "several"),
    "tree's curve intervals": Output(studies.tree, read.curve_at_new_rows, "several"),
    "tree's new y": Output(studies.tree, read.new_y, "several prediction"),
    "forest's intervals": Output(
        studies.honest_forest, read.curve_at_new_rows, "several", _FOREST_EXCESS
    ),
    "forest's new y": Output(studies.forest, read.new_y, "several prediction"),
    "out-of-bag error": Output(studies.forest, read.out_of_bag_error, "several prediction"),
    "sort's spread": Output(studies.sort, read.sort_spread, "sort linear"),
    "cell effects": Output(studies.effect, read.cells, _EFFECT),
    "average effect": Output(studies.effect, read.average, _EFFECT),
    "effect's band": Output(studies.effect, read.band, _EFFECT),
    "constant effect test": Output(studies.constant_effect, read.null_test(0), _EFFECT),
    "tree's effects": Output(studies.effect_tree, read.cells, f"several {_EFFECT}"),
    "tree's average": Output(studies.effect_tree, read.average, f"several {_EFFECT}"),
    "forest's effects": Output(
        studies.effect_forest, read.curve_at_new_rows, f"several {_EFFECT}", _FOREST_EXCESS
    ),
    "forest's average": Output(studies.effect_forest, read.average, f"several {_EFFECT}"),
    "jump": Output(studies.jump, read.jump, "linear"),
    "fuzzy jump": Output(studies.fuzzy_jump, read.jump, "linear fuzzy"),
}
_COSTS = {studies.forest: 20, studies.honest_forest: 20, studies.effect_forest: 20}

# Where the data cannot support an answer, NaN, an infinite limit or a refusal passes. These give
# the least share that must still be answered, and why. Whatever is answered must cover.
_FEW_UNITS = 0.25, "some cells have too few independent rows or clusters to bound the quantile"
_NO_ODDS = 0.5, "a cell without events has no log odds"
_FEW_EVENTS = 0.5, "a group has about five events, and may have fewer than a curve has terms"
_FEW_FOR_SURFACE = 0, "a surface has more terms than there are events, or rows in each level"
_LOGIT = "a 0.2% event, by logit"
_UNEVEN = "very unequal clusters", "a cluster that is also x", "wild weights"
UNSUPPORTED = {
    **{("cell medians", hazard): _FEW_UNITS for hazard in _UNEVEN},
    **{("cell upper quartiles", h): _FEW_UNITS for h in ("100 rows", "15 clusters", *_UNEVEN)},
    ("contrasts", _LOGIT): _NO_ODDS,
    ("joint test", _LOGIT): _NO_ODDS,
    ("group test", _LOGIT): _FEW_EVENTS,
    ("group difference band", _LOGIT): _FEW_EVENTS,
    ("tree's curve intervals", _LOGIT): _FEW_FOR_SURFACE,
    ("tree's curve intervals", "a cluster that is also a category"): _FEW_FOR_SURFACE,
}

_ON_PLAIN = {"rejects": (0.02, 0.08), "width": (0, 1.25)}


def why_not(output, hazard):
    return HAZARDS[hazard].why_not(OUTPUTS[output].traits.split())


def _own_targets(output, hazard):
    if hazard == "plain":
        return _ON_PLAIN | {"excess": (0, OUTPUTS[output].excess)}
    least, _ = UNSUPPORTED.get((output, hazard), (None, ""))
    return {} if least is None else {"answered": (least, 1)}


def cases():
    """Yield a case for each hazard and each study, with all the outputs that its fit gives."""
    for name, hazard in HAZARDS.items():
        by_study = {}
        for label, output in OUTPUTS.items():
            if not why_not(label, name):
                by_study.setdefault(output.study, {})[label] = output.read
        for study, outputs in by_study.items():
            own = {label: _own_targets(label, name) for label in outputs}
            yield Case(name, study(hazard), outputs, TARGETS, own, _COSTS.get(study, 1))
