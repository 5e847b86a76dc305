"""A small, seeded run of the calibration table, and proof that it can fail.

With so few replications, a figure fails only if it is three standard errors beyond its target.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

import partreg as pr
from validation.calibration import known, report, table
from validation.calibration.__main__ import main
from validation.calibration.hazards import HAZARDS
from validation.calibration.sets import SETS

SLACK = 3
CLOSER = {
    "bands, tuning, hard": "^(0/1, rare|logit, control|spending|bump, cubic spline|median of counts"
    "|two ways of clusters|panel|series|break|slope|surface|kink|effect, spending)$",
    "bands, tuning, real": "^(gapminder|NMES1988), n = 2,000",
    "experiments": "^n = 200",
    "trees": "^16 leaves",
    "stopping times": r"exp\(y\), signal",
}


def failures(cases, replications):
    entries = [entry for case in cases for entry in case.run(replications, rounds=1)]
    assert entries
    return [report.line(entry) for entry in entries if known.unexpected(entry, SLACK)]


def in_table(hazard, *outputs):
    for case in SETS["table"]:
        kept = {name: read for name, read in case.outputs.items() if name in outputs}
        if case.name == hazard and kept:
            yield replace(case, outputs=kept)


@pytest.mark.parametrize("hazard", HAZARDS)
def test_every_output_answers_and_is_not_far_off(hazard):
    outputs = [name for name in table.OUTPUTS if (hazard, name) not in known.KNOWN]
    # A forest costs as much as all the rest, so here it meets only the hazards that matter most.
    if hazard not in ("plain", "a cluster that is also a category", "repeated rows"):
        outputs = [name for name in outputs if not re.search("forest|bag", name)]
    assert not failures(in_table(hazard, *outputs), 4)


@pytest.mark.parametrize("hazard", ["plain", "100 rows", "skewed noise", "15 clusters"])
def test_cells_and_bands_cover(hazard):
    outputs = "cell intervals", "contrasts", "curve intervals", "band"
    assert not failures(in_table(hazard, *outputs), 60)


@pytest.mark.parametrize("title", CLOSER)
def test_the_further_designs_cover(title):
    assert not failures([case for case in SETS[title] if re.search(CLOSER[title], case.name)], 15)


def test_tests_have_power():
    for case in SETS["bands, tuning, smooth"]:
        if case.name == "sine, n = 500" and "power" in next(iter(case.outputs)):
            assert case.run(50, rounds=1)[0].figures["rejects"][0] >= 0.9


@pytest.mark.parametrize(("factor", "fault"), [(0.5, "covers too low"), (2, "excess too high")])
def test_a_band_of_the_wrong_width_fails(monkeypatch, factor, fault):
    conf_band = pr.PartitionResults.conf_band

    def scaled(*arguments, **options):
        band = conf_band(*arguments, **options)
        ends = {
            end: band.estimate + factor * (band[end] - band.estimate) for end in ("lower", "upper")
        }
        return band.assign(**ends)

    monkeypatch.setattr(pr.PartitionResults, "conf_band", scaled)
    (failure,) = failures(in_table("plain", "band"), 60)
    assert fault in failure


def _refusal(trial):
    return trial.results.test_shape("wavy")


def _nothing(trial):
    return replace(table.OUTPUTS["band"].read(trial), lower=np.nan)


@pytest.mark.parametrize("read", [_refusal, _nothing])
def test_giving_no_answer_is_no_way_to_pass(read):
    (case,) = in_table("plain", "band")
    (failure,) = failures([replace(case, outputs={"band": read})], 3)
    assert "answered too low" in failure


def test_an_error_that_partreg_did_not_mean_is_not_taken_for_a_refusal():
    (case,) = in_table("plain", "band")
    with pytest.raises(ValueError, match="invalid literal"):
        replace(case, outputs={"band": lambda trial: int("one")}).run(1)


def test_every_pair_is_run_or_says_why_not():
    run = {(case.name, output) for case in SETS["table"] for output in case.outputs}
    pairs = {(hazard, output) for hazard in HAZARDS for output in table.OUTPUTS}
    assert {pair for pair in pairs if not table.why_not(*pair[::-1])} == run
    assert {pair[::-1] for pair in table.UNSUPPORTED} <= run
    assert {pair for pair in known.KNOWN if pair[0] in HAZARDS} <= run


def test_the_command_fails_only_on_what_is_not_known(monkeypatch, capsys):
    arguments, pair = ["5", "table: plain: cell intervals"], ("plain", "cell intervals")
    monkeypatch.setitem(known.KNOWN, pair, {"width too high": "A reason."})
    assert main(arguments) == 0 and "NOW PASSES" in capsys.readouterr().out
    cells = pr.PartitionResults.cells.fget
    wide = property(lambda results: cells(results).eval("ci_upper = ci_upper + 1"))
    monkeypatch.setattr(pr.PartitionResults, "cells", wide)
    assert main(arguments) == 0 and "Known failure" in capsys.readouterr().out
    monkeypatch.delitem(known.KNOWN, pair)
    assert main(arguments) == 1 and "FAILURE" in capsys.readouterr().out
