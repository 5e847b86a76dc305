"""The table, and the further sets of designs that look more closely at one output each."""

from dataclasses import replace
from functools import partial

import numpy as np

import partreg as pr
from validation.calibration import (
    forest_designs,
    hard_designs,
    peer_bands,
    real_designs,
    table,
    task_designs,
)
from validation.calibration import outputs as read
from validation.calibration.cases import ANY, TARGETS, Case
from validation.calibration.design import Design, given_noise
from validation.designs import CLUSTERED, DESIGNS

_STRICT = TARGETS | {"answered": (0.99, np.inf), "rejects": (-np.inf, 0.08)}
_EXACT = TARGETS | {"covers": (0.93, 0.98)}
_UNJUDGED = dict.fromkeys(TARGETS, ANY)
# A curve on the boundary of each null. The smooth designs' own curves break them all.
_BOUNDARIES = {1: lambda d: d.x, "decreasing": lambda d: 0 * d.x, "convex": lambda d: d.x}


def _band_case(name, design, least=0.9):
    outputs = {"curve intervals": read.curve}
    if len(design.predictors) <= 2:
        outputs["band"] = read.band
    outputs |= {f"size, {null}": read.null_test(null) for null in design.nulls}
    own = {"curve intervals": {"covers": (0.92, np.inf)}, "band": {"covers": (least, np.inf)}}
    return Case(name, design, outputs, _STRICT, own)


def _hard(designs):
    return [_band_case(name, design) for name, design in designs.items()]


def _in_halves(design, gap):
    """Return the design in two groups, of which the second is higher by a gap."""
    return replace(
        design,
        columns=lambda rng, n: design.columns(rng, n).assign(half=np.arange(n) * 2 // n),
        curve=lambda d: design.curve(d) + gap * d.half,
        options=design.options | {"by": "half"},
    )


def _smooth():
    for name, source in (DESIGNS | {"30 clusters": CLUSTERED}).items():
        noise = replace(source, truth=np.zeros_like)
        design = Design(
            source.n,
            lambda d, source=source: source.truth(d.x.to_numpy()),
            given_noise,
            lambda rng, n, noise=noise: noise.draw(rng).rename(columns={"y": "e"}),
            {"cluster": "g"} if source.clusters else {},
        )
        yield _band_case(name, design, least=0.93)
        for null, curve in _BOUNDARIES.items():
            test = read.null_test(null)
            yield Case(name, replace(design, curve=curve), {f"size, {null}": test}, _STRICT)
            yield Case(name, design, {f"power, {null}": test}, _UNJUDGED, cost=5)
        yield Case(name, _in_halves(design, 0), {"size, groups": read.group_test}, _STRICT)
        yield Case(
            name, _in_halves(design, 1), {"power, groups": read.group_test}, _UNJUDGED, cost=5
        )


def _real(sources):
    return _hard(real_designs.real_designs(sources))


def _widths(sources):
    peers = {
        "width over binsreg's": partial(peer_bands.width_over, peer_bands.binsreg_band),
        "width over mgcv's": partial(peer_bands.width_over, peer_bands.mgcv_band),
    }
    designs = real_designs.real_designs(sources).items()
    return [Case(name, design, peers, _UNJUDGED, cost=20) for name, design in designs]


def _extents():
    outputs, targets = {"widest over the cells' range": read.band_extent}, {"ratio": (0, 3)}
    for source in real_designs.TUNING + real_designs.SET_ASIDE:
        yield Case(
            source[1], real_designs.as_it_is(source), outputs, _STRICT | targets, cost=np.inf
        )


def _forests(designs):
    for name, design in designs.items():
        is_effect = "treatment" in design.options
        outputs = {
            "forest's effects" if is_effect else "forest's intervals": read.curve_at_new_rows
        }
        outputs |= {} if is_effect else {"forest's new y": read.new_y}
        honest = design.options | {"partition": pr.Forest(honest=True)}
        for n, cost in (500, 10), (5000, 33):
            yield Case(
                f"{name}, n = {n:,}", replace(design, n=n, options=honest), outputs, cost=cost
            )
        if is_effect:
            quick = design.options | {"partition": pr.Forest(100, len(design.predictors), 20)}
            yield Case(name, replace(design, options=quick), {"forest's average": read.average})


def _each(designs, outputs, targets=_EXACT, **own_targets):
    return [Case(name, design, outputs, targets, own_targets) for name, design in designs.items()]


SETS = {
    "table": list(table.cases()),
    "bands, tuning, smooth": list(_smooth()),
    "bands, tuning, real": _real(real_designs.TUNING),
    "bands, tuning, hard": _hard(hard_designs.TUNING),
    "bands, set aside, real": _real(real_designs.SET_ASIDE),
    "bands, set aside, hard": _hard(hard_designs.SET_ASIDE),
    "widths, tuning": _widths(real_designs.TUNING),
    "widths, set aside": _widths(real_designs.SET_ASIDE),
    "extents": list(_extents()),
    "forests, tuning": list(_forests(forest_designs.TUNING)),
    "forests, set aside": list(_forests(forest_designs.SET_ASIDE)),
    "experiments": _each(
        task_designs.EXPERIMENTS, {"cell effects": read.cells, "average effect": read.average}
    ),
    "jumps": _each(
        task_designs.JUMPS,
        {"jump": read.jump, "rdrobust": read.peer_jump, "bandwidth": read.bandwidth},
        TARGETS,
        jump={"width": (0, 1.05)},
        rdrobust=_UNJUDGED,
        bandwidth={"ratio": (0.85, 1.15)},
    ),
    "sorts": _each(task_designs.SORTS, {"sort's spread": read.sort_spread}),
    "trees": _each(task_designs.TREES, {"tree's leaves": read.cells}),
    "stopping times": _each(task_designs.STOPPING, {"cell intervals": read.cells}),
}

# The targets for a figure's mean over a further set, by the output's name up to any comma.
MEAN_TARGETS = {
    "band": {"covers": (0.94, np.inf)},
    "size": {"rejects": (-np.inf, 0.06)},
    "width over binsreg's": {"ratio": (0, 0.75)},
    "forest's average": {"covers": (0.93, 0.98)},
}
