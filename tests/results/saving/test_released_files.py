"""Files that releases wrote give the answers that they gave then."""

import io
import json
import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import partreg as pr

FOLDER, RELEASES = Path(__file__).parent / "fixtures", ("0.2.0", "0.3.0")
GIVEN = {v: json.loads((FOLDER / v / "answers.json").read_text()) for v in RELEASES}
ANSWERS = {v: runpy.run_path(str(FOLDER / v / "make.py"))["answers"] for v in RELEASES}


def assert_answers_as_it_did(release, name, fit):
    found, given = ANSWERS[release](name, fit), GIVEN[release][name]
    assert found.keys() == given.keys()
    for group, expected in given.items():
        for key, values in expected.items():
            # A band's critical value is simulated, so other draws may move it a little.
            tolerance = 0.05 if key == "band_width" else 1e-7
            assert_allclose(found[group][key], values, tolerance, 1e-10, err_msg=f"{group}: {key}")


@pytest.mark.filterwarnings("ignore:the stopping method")
@pytest.mark.parametrize(("release", "name"), [(v, name) for v in RELEASES for name in GIVEN[v]])
def test_a_released_file_opens_whole_and_can_be_saved_again(release, name):
    fit, file = pr.load(FOLDER / release / f"{name}.partreg"), io.BytesIO()
    assert_answers_as_it_did(release, name, fit)
    fit.save(file, keep_data=name.endswith("-rows"))
    assert_answers_as_it_did(release, name, pr.load(io.BytesIO(file.getvalue())))


def test_a_term_that_r_computed_is_not_silently_left_out():
    fit = pr.load(FOLDER / "0.2.0" / "from-r-terms.partreg")
    assert [variable.name for variable in fit.variables] == ["log(t)", "factor(w)"]
    assert len(fit.predict({"log(t)": [1.0]})) == 1
    with pytest.raises(ValueError, match=r"'factor\(w\)'.*cannot compute it from 'w'"):
        fit.predict({"log(t)": [1.0], "w": [2]})
