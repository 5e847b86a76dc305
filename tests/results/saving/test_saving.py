import dataclasses
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import partreg as pr
from partreg.core.storage import archive
from partreg.core.storage.values import shapes_of
from partreg.forests.saving import FOREST_RECORDS
from partreg.sequences.sequence import SEQUENCE_RECORDS

FIXTURES = Path(__file__).parent / "fixtures"


def make_data(n=600):
    # No random generator: the fixtures' data must be the same under every numpy.
    i = np.arange(n)
    x, z, noise = ((i * step) % 1 for step in (0.6180339887, 0.4142135624, 0.7320508076))
    y = np.sin(5 * x) + z + np.tan(2.5 * (noise - 0.5))
    when = pd.Timestamp("2024-03-01", tz="Europe/Paris") + pd.to_timedelta(i * 7, "h")
    columns = {"h": np.array(["a", "b", "é"])[i % 3], "g": i % 29, "when": when, "w": 1 + i % 4}
    frame = pd.DataFrame({"y": y, "x": x, "z": z, "b": y > 0.5, **columns})
    return frame.set_axis([f"row {number}" for number in i])


DATA = make_data()
MODELS = {
    "means": ("y ~ x", {"weights": "w"}),
    "dates": ("y ~ when", {"partition": pr.EqualCount(5), "cov_type": "HAC", "maxlags": 2}),
    "spline": ("y ~ np.log1p(x)", {"degree": 2, "smoothness": 2, "controls": "center(z) * C(h)"}),
    "clustered": ("y ~ x", {"cluster": "g", "controls": "bs(z, df=4)", "at": "median"}),
    "absorbed": ("y ~ x", {"absorb": "g + h", "degree": 1}),
    "logit": ("b ~ x", {"family": "logit", "controls": "z"}),
    "quantile": ("y ~ x", {"quantile": 0.3, "partition": pr.KThreshold(90, lambda y: 1 + 0 * y)}),
    "levels": ("y ~ h + C(w)", {}),
    "boxes": ("y ~ x + z", {"partition": pr.Gessaman(3), "degree": 1}),
    "cubes": ("y ~ x + z", {"partition": pr.Cubic(0.3, offset="optimal")}),
    "voronoi": ("y ~ x + z", {"partition": pr.Voronoi(5)}),
    "tree": ("y ~ x + h", {"partition": pr.Tree(leaves=4)}),
}


def fitted(name):
    formula, options = MODELS[name]
    return pr.fit(formula, DATA, **options)


def reloaded(model, keep_data=False, **options):
    file = io.BytesIO()
    model.save(file, keep_data=keep_data)
    return pr.load(io.BytesIO(file.getvalue()), **options)


def unpacked(file):
    with zipfile.ZipFile(file) as members:
        return b"".join(map(members.read, members.namelist()))


def numbers_of(fit):
    """Everything that a file without rows promises, as arrays."""
    new = DATA.drop(columns=["g", "h"] if "Absorbed" in str(fit.summary()) else [])[:9]
    return {
        "params": fit.params,
        "pvalues": fit.pvalues,
        "covariance": fit.cov_params(),
        "cells": fit.cells[["n", "estimate", "ci_lower"]],
        "predict": fit.predict(DATA[:9]),
        "apply": fit.apply(DATA[:9]),
        "intervals": fit.get_prediction(new).conf_int(),
        "band": fit.conf_band()["estimate"][:9],
        "diagnostics": fit.diagnostics()[["resid_sd", "lack_of_fit_p"]],
        "rsquared": fit.rsquared,
    }


@pytest.mark.parametrize("name", MODELS)
def test_a_file_without_rows_gives_the_same_answers(name):
    fit = fitted(name)
    loaded = reloaded(reloaded(fit))
    for key, values in numbers_of(fit).items():
        assert_array_equal(numbers_of(loaded)[key], values, err_msg=key)
    assert_frame_equal(loaded.cells, fit.cells)
    assert_frame_equal(loaded.conf_band(), fit.conf_band())
    assert loaded.partition == fit.partition
    assert loaded.summary().as_text() == fit.summary().as_text()
    assert loaded.model.exog_names == list(fit.params.index)


@pytest.mark.parametrize("name", MODELS)
def test_kept_rows_and_pickles_give_residuals_and_prediction_intervals(name):
    fit = fitted(name)
    new = DATA.drop(columns=["g", "h"] if name == "absorbed" else [])
    for copy in (reloaded(fit, keep_data=True), pickle.loads(pickle.dumps(fit))):
        assert_series_equal(copy.resid, fit.resid)
        frames = (model.get_prediction(new).summary_frame() for model in (copy, fit))
        assert_frame_equal(*frames)


@pytest.mark.parametrize("name", MODELS)
def test_version_1_files_still_open(name):
    expected = json.loads((FIXTURES / "version1.json").read_text())[name]
    found = numbers_of(pr.load(FIXTURES / f"version1-{name}.partreg"))
    for key, values in expected.items():
        assert_allclose(found[key], np.array(values, dtype=float), rtol=1e-9, atol=1e-12)


def test_version_1_files_with_rows_groups_and_sequences_still_open():
    groups = pr.load(FIXTURES / "version1-groups.partreg")
    assert list(groups) == ["a", "b", "é"]
    rows = DATA[DATA.h == "b"]
    assert_allclose(groups["b"].resid, rows.y - rows.groupby(rows.x > 0.5).y.transform("mean"))
    for method in ("adaptive", "stopping"):
        resumed = pr.load(FIXTURES / f"version1-{method}.partreg").update(DATA.x, DATA.y)
        direct = pr.StableSequence(9.0, method).update(DATA.x[:200], DATA.y[:200])
        assert_frame_equal(resumed.cells, direct.update(DATA.x, DATA.y).cells)


def test_the_default_file_holds_no_rows_and_says_so():
    fit, file = pr.fit("y ~ x", DATA, partition=pr.EqualCount(4)), io.BytesIO()
    fit.save(file)
    assert not any(value.tobytes() in unpacked(file) for value in DATA.y.to_numpy())
    assert b"row 1" not in unpacked(file)
    loaded = reloaded(fit)
    for needs_rows in (
        lambda: loaded.resid,
        lambda: loaded.quantile(0.5, DATA),
        lambda: loaded.cell_quantiles(0.5),
        lambda: loaded.get_prediction(DATA).conf_int(obs=True),
    ):
        with pytest.raises(ValueError, match="keep_data=True"):
            needs_rows()
    with pytest.warns(UserWarning, match="keep_data=True"):
        assert loaded.get_prediction(DATA).summary_frame().obs_ci_lower.isna().all()


def test_an_array_in_the_formula_is_not_stored():
    secret = DATA.z.to_numpy()
    file = io.BytesIO()
    pr.fit("y ~ x", DATA, controls="I(secret * 2)", context={"secret": secret}).save(file)
    assert secret[300].tobytes() not in unpacked(file)
    assert len(pr.load(io.BytesIO(file.getvalue())).predict(DATA)) == len(DATA)


def test_every_truncation_is_refused(tmp_path):
    fitted("means").save(path := tmp_path / "fit")
    whole = path.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        with pytest.raises(ValueError, match="truncated"):
            pr.load(io.BytesIO(whole[:size]))
    with pytest.raises(ValueError, match="damaged"):
        pr.load(io.BytesIO(whole[:100] + b"?" + whole[101:]))


def with_array_shortened(whole, member):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            with target.open(name, "w") as stream:
                if name == member:
                    np.save(stream, np.load(io.BytesIO(source.read(name)))[..., :-1])
                else:
                    stream.write(source.read(name))
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("name", ["absorbed", "spline", "tree", "version1-logit", "version1-tree"])
def test_a_file_with_any_array_shortened_is_refused(name):
    if name in MODELS:
        fitted(name).save(file := io.BytesIO(), keep_data=True)
    whole = file.getvalue() if name in MODELS else (FIXTURES / f"{name}.partreg").read_bytes()
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        arrays = [m for m in archive.namelist()[1:] if np.load(io.BytesIO(archive.read(m))).size]
    assert len(arrays) > 20
    for member in arrays:
        with pytest.raises(ValueError, match="damaged"):
            pr.load(with_array_shortened(whole, member))


def test_the_schema_lists_every_field_of_every_record():
    for kind, stored, _ in (FOREST_RECORDS | SEQUENCE_RECORDS).values():
        assert list(shapes_of(stored)) == [field.name for field in dataclasses.fields(kind)]


@pytest.mark.parametrize(
    "errors",
    [
        {"cluster": "g"},
        {"cluster": ["g", "w"]},
        {"cov_type": "HAC"},
        {"cluster": DATA.index.to_numpy()},
    ],
)
def test_groups_compare_as_they_did_before_saving(errors):
    groups = pr.fit("y ~ x", DATA, by="h", controls="z", partition=pr.EqualCount(3), **errors)
    for loaded in (reloaded(groups), reloaded(reloaded(groups))):
        for chosen in ((), ("é", "a")):
            found, expected = loaded.compare(*chosen), groups.compare(*chosen)
            assert_allclose(found.statistic, expected.statistic)
            assert found.pvalue == expected.pvalue
        assert_frame_equal(loaded.difference("b", "a"), groups.difference("b", "a"))


QUESTIONS = [
    lambda fit: fit.summary(max_rows=None).as_text(),
    lambda fit: str(fit.conditions()),
    lambda fit: str(fit.conditions(delta=0.3)),
    lambda fit: fit.diagnostics().to_string(),
    lambda fit: fit.cov_params().round(9).to_string(),
    lambda fit: fit.predict(DATA[::40]).round(9).to_string(),
    lambda fit: fit.conf_band().to_string(),
    lambda fit: str(fit.test_polynomial(3)),
    lambda fit: str(fit.test_shape("convex")),
    lambda fit: fit.plot_data().to_string(),
    lambda fit: fit.quantile(0.3, DATA[:5]).round(9).to_string(),
]


def answer(question, fit):
    try:
        return question(fit)
    except ValueError as error:
        return str(error)


@settings(max_examples=20)
@given(st.sampled_from(list(MODELS)), st.integers(60, 600), st.booleans(), st.booleans())
def test_whatever_a_loaded_model_answers_is_what_the_original_did(name, rows, keep_data, polars):
    formula, options = MODELS[name]
    fit = pr.fit(formula, pl.from_pandas(DATA[:rows]) if polars else DATA[:rows], **options)
    loaded = reloaded(fit, keep_data)
    assert type(loaded) is type(fit)
    for question in QUESTIONS:
        found = answer(question, loaded)
        assert found == answer(question, fit) or (not keep_data and "keep_data=True" in found)


def test_a_newer_file_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", 99)
        fitted("means").save(tmp_path / "fit")
    with pytest.raises(ValueError, match="version 99.*Upgrade"):
        pr.load(tmp_path / "fit")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "fit"
    path.write_text("old")
    path.chmod(0o600)

    def full(descriptor):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            fitted("means").save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    fitted("means").save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "code",
    [
        "__import__('os').getcwd()",
        "np.load('file')",
        "np.log(x, x)",
        "np.log(x, out=x)",
        "x.to_csv('file')",
        "x.__class__",
        "center(x, 'a\"]')",
        "I(x + 9**9**9)",
        "I([1] * 99)",
        "[x for x in x]",
    ],
)
def test_code_in_a_file_is_refused(code):
    original, edited = io.BytesIO(), io.BytesIO()
    pr.fit("y ~ np.sqrt(x)", DATA).save(original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            text = source.read(name).replace(b'"np.sqrt(x)"', json.dumps(code).encode())
            target.writestr(name, text)
    with pytest.raises(ValueError, match="trusted=True"):
        pr.load(io.BytesIO(edited.getvalue()))


@pytest.mark.parametrize(
    "term",
    ["I(x**2 / 10**2)", "np.log(`x` + k)", "sqrt(x)", "I(when.dt.hour)", "C(h, Treatment('b'))"],
)
def test_safe_transforms_load_untrusted(term):
    fit = pr.fit(f"y ~ {term}", DATA, context={"k": 2, "sqrt": np.sqrt})
    assert_series_equal(reloaded(fit).predict(DATA), fit.predict(DATA))


def test_own_functions_are_passed_again():
    context = {"double": lambda values: 2 * values}
    fit = pr.fit("y ~ double(x)", DATA, context=context)
    with pytest.raises(ValueError, match="double is not stored"):
        reloaded(fit, trusted=True)
    loaded = reloaded(fit, trusted=True, context=context)
    assert_series_equal(loaded.predict(DATA), fit.predict(DATA))


@pytest.mark.filterwarnings("ignore:the stopping method has stalled")
@pytest.mark.parametrize("method", ["adaptive", "stopping"])
def test_sequences_resume_exactly_or_say_what_they_lack(method):
    def bound(window):
        return 4.0 + window

    sequence = pr.StableSequence(bound, method).update(DATA.x[:300], DATA.y[:300])
    resumed = reloaded(sequence, keep_data=True, variation=bound)
    frozen = {"variation=": reloaded(sequence, keep_data=True)}
    if method == "stopping":
        frozen["keep_data=True"] = reloaded(sequence, variation=bound)
    for advice, loaded in frozen.items():
        assert_array_equal(loaded.predict(DATA.z), sequence.predict(DATA.z))
        assert_frame_equal(loaded.diagnostics(), sequence.diagnostics())
        assert "Level" in loaded.summary().as_text()
        with pytest.raises(ValueError, match=advice):
            loaded.update(0.5, 0.5)
    for each in (sequence, resumed):
        each.update(DATA.x[300:], DATA.y[300:])
    assert_frame_equal(resumed.cells, sequence.cells, check_exact=True)


def test_a_part_under_a_wrong_name_is_reported_as_damage():
    whole, edited = io.BytesIO(), io.BytesIO()
    pr.fit("y ~ x", DATA).save(whole)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(edited, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"curve"', b'"Curve"'))
    with pytest.raises(ValueError, match="damaged"):
        pr.load(io.BytesIO(edited.getvalue()))
