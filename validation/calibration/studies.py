"""The kinds of fit in the table. Each turns any hazard into a design."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

import partreg as pr
from validation.calibration.design import Design

_CUTOFF = 0.5


def _wave(rows):
    # Clipping keeps a wild x from having a wild mean too.
    return np.sin(6 * rows.x.clip(0, 1))


def _zero(rows):
    return 0.0 * rows.x


def _design(hazard, signal, more=lambda rng, rows: {}, **options):
    """Return the design with this signal, and the columns that ``more`` adds to the hazard's."""

    def columns(rng, n):
        rows = {"x": rng.random(n), "e": rng.normal(size=n)} | hazard.columns(rng, n)
        return rows | more(rng, rows)

    def curve(rows):
        return hazard.mean(signal(rows))

    options = hazard.options | options
    return Design(hazard.n, curve, hazard.response, columns, options, copies=hazard.copies)


def _with_mean(design, mean):
    """Return the design with y drawn about another mean than its curve."""
    response = design.response
    return replace(design, response=lambda rng, _, d: response(rng, np.asarray(mean(d)), d))


def _arms(hazard):
    return lambda rng, rows: {
        "d": 1 * (rng.random(len(rows["x"])) < hazard.chance(rows["x"].clip(0, 1)))
    }


def _two_more(rng, rows):
    return dict(zip("zv", rng.random((2, len(rows["x"]))), strict=True))


def _several(hazard):
    return "y ~ x + z + v" + (f" + {hazard.category}" if hazard.category else "")


def curve(hazard):
    return _design(hazard, lambda d: _wave(d) + hazard.departure(d))


def median(hazard):
    design = curve(hazard)
    shift = np.median(hazard.columns(np.random.default_rng(0), 1_000_000).get("e", 0.0))
    # Only noise that is skewed by design has a median other than 0.
    shift *= not hazard.options
    moved = _with_mean(design, lambda d: design.curve(d) - shift)
    return replace(moved, options=design.options | {"quantile": 0.5})


def flat(hazard):
    """A flat curve is on the boundary of every null about shape, degree and bounds."""
    return _design(hazard, _zero)


def controlled(hazard):
    """Lines in the cells of a flat curve, with a control that moves with x."""

    def control(rng, rows):
        return {"w": rows["x"].clip(0, 1) - rng.random(len(rows["x"]))}

    design = _design(hazard, _zero, control, controls="w", degree=1)
    design = _with_mean(design, lambda d: hazard.mean(d.w))
    return replace(design, deriv=1, slope=_zero, answer=hazard.scale)


def groups(hazard):
    return _design(hazard, lambda d: _wave(d) + hazard.departure(d), _arms(hazard), by="d")


def tree(hazard):
    design = _design(hazard, lambda d: _wave(d) + d.z - 0.5 + hazard.departure(d), _two_more)
    return replace(design, formula=_several(hazard))


def _as_forest(design, honest):
    # A forest has no cov_type to choose, so a user with a series leaves it out.
    options = {name: value for name, value in design.options.items() if name != "cov_type"}
    return replace(design, options=options | {"partition": pr.Forest(honest=honest)})


def forest(hazard):
    return _as_forest(tree(hazard), honest=False)


def honest_forest(hazard):
    return _as_forest(tree(hazard), honest=True)


def _experiment(hazard, effect, more=lambda rng, rows: {}):
    def baseline(d):
        return 2 * d.x.clip(0, 1) - 1 + _wave(d) / 2 + hazard.departure(d)

    def columns(rng, rows):
        return _arms(hazard)(rng, rows) | more(rng, rows)

    design = _design(hazard, _zero, columns, treatment="d")
    design = _with_mean(design, lambda d: hazard.mean(baseline(d) + d.d * effect(d)))
    return replace(design, curve=lambda d: hazard.scale * effect(d))


def effect(hazard):
    return _experiment(hazard, lambda d: d.x.clip(0, 1) ** 2)


def constant_effect(hazard):
    return _experiment(hazard, lambda d: _zero(d) + 0.5)


def effect_tree(hazard):
    design = _experiment(hazard, lambda d: d.z, _two_more)
    return replace(design, formula=_several(hazard))


def effect_forest(hazard):
    return _as_forest(effect_tree(hazard), honest=True)


def _discontinuity(hazard, step, more=lambda rng, rows: {}):
    def signal(d):
        return _wave(d) / 2 + step(d) + hazard.departure(d)

    design = _design(hazard, signal, more, partition=pr.EqualCount(2, breaks=[_CUTOFF]))
    return replace(design, answer=hazard.scale)


def jump(hazard):
    return _discontinuity(hazard, lambda d: d.x >= _CUTOFF)


def fuzzy_jump(hazard):
    def take_up(rng, rows):
        # The keen have a higher y anyway, so taking the treatment up is confounded.
        keen = ndtr(0.8 * rows["e"] + 0.6 * rng.normal(size=len(rows["e"])))
        return {"took": 1.0 * (keen > 0.8 - hazard.first_stage * (rows["x"] >= _CUTOFF))}

    return _discontinuity(hazard, lambda d: d.took, take_up)


def sort(hazard):
    """Fifths within periods, whose spread is a factor with mean 0."""
    periods = min(hazard.n // 10, 40)

    def months(rng, rows):
        month = np.arange(len(rows["x"])) % periods
        return {"month": month, "factor": rng.uniform(-1, 1, periods)[month]}

    design = _design(hazard, _zero, months, partition=pr.EqualCount(5, within="month"))
    # Clusters of firms leave out what a period's rows share, so then there is no factor.
    loading = "cluster" not in hazard.options
    design = _with_mean(design, lambda d: hazard.mean(loading * d.factor * d.x.clip(0, 1)))
    return replace(design, answer=0.0)
