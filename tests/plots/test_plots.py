import subprocess
import sys
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import dates, pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from scipy.special import ndtri

import partreg as pr

matplotlib.use("Agg")
AWKWARD = r"_$\frac$ <b>50%"


@pytest.fixture(autouse=True)
def figures_are_closed_and_style_is_untouched():
    before = matplotlib.rcParams.copy()
    yield
    pyplot.close("all")
    assert matplotlib.rcParams == before


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((2000, 3)), columns=["x", "z", "w"])
    frame["g"] = rng.choice(list("abcde"), len(frame))
    frame["h"] = rng.choice(["u", "v"], len(frame))
    frame["t"] = pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(frame.x * 900, "D")
    signal = np.sin(4 * frame.x) + (frame.x + frame.z > 1) + frame.g.isin(["b", "e"])
    return frame.assign(y=signal + 0.3 * rng.normal(size=len(frame)))


def layer(frame, name):
    return frame[frame["layer"] == name]


def drawn(ax):
    ax.figure.draw_without_rendering()
    return ax


def test_importing_and_plot_data_leave_matplotlib_alone():
    script = (
        "import sys, partreg as pr; x = [i / 7 for i in range(50)];"
        "pr.PartitionRegression(x, x, partition=pr.Edges([3])).fit().plot_data(band=False);"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_curve_draws_the_cells_the_fit_and_the_band(data):
    res = pr.fit("y ~ x", data, partition=pr.EqualCount(8), degree=1, controls="w")
    frame, band = res.plot_data(alpha=0.1), res.conf_band(alpha=0.1)
    curve = layer(frame, "curve")
    np.testing.assert_allclose(curve["estimate"], res.predict(curve[["x"]]))
    np.testing.assert_allclose(layer(frame, "band")[list(band)], band)

    ax = Figure().subplots()
    assert res.plot(ax, alpha=0.1) is ax and not pyplot.get_fignums()
    (dots,) = (line for line in ax.lines if line.get_marker() == "o")
    np.testing.assert_allclose(dots.get_xydata(), res.cells[["x_mean", "estimate"]])
    shade, bars = ax.collections
    np.testing.assert_allclose(np.array(bars.get_segments())[..., 1], res.conf_int(0.1)[:-1:2])
    heights = np.concatenate([path.vertices[:, 1] for path in shade.get_paths()])
    assert set(heights) == {*band["lower"], *band["upper"]}


@pytest.mark.parametrize(("smoothness", "pieces"), [(0, 6), (1, 2)])
def test_lines_stop_where_the_fit_may_jump(data, smoothness, pieces):
    rule = pr.EqualCount(6, breaks=[0.5])
    res = pr.fit("y ~ x", data, partition=rule, degree=1, smoothness=smoothness)
    assert np.isnan(res.plot().lines[0].get_xdata()).sum() == pieces - 1
    band = layer(res.plot_data(), "band")
    assert (band["piece"] == (band["x"] >= 0.5)).all()


def test_the_polynomial_is_the_global_fit_with_the_same_controls(data):
    res = pr.fit("y ~ x", data, controls="z", weights="w")
    line = layer(res.plot_data(polynomial=2), "polynomial")
    ols = smf.wls("y ~ x + I(x**2) + z", data, weights=data.w).fit()
    expected = ols.predict(line.assign(z=np.average(data.z, weights=data.w)))
    np.testing.assert_allclose(line["estimate"], expected, rtol=1e-9)


def test_a_glm_is_drawn_on_the_scale_of_y(data):
    binary = data.assign(y=(data.y > 1.5) * 1)
    frame = pr.fit("y ~ x", binary, family="logit").plot_data(polynomial=1)
    line = layer(frame, "polynomial")
    expected = smf.logit("y ~ x", binary).fit(disp=False).predict(line)
    np.testing.assert_allclose(line["estimate"], expected, rtol=1e-6)
    assert frame["lower"].min() >= 0 and frame["upper"].max() <= 1


def test_a_derivative(data):
    res = pr.fit("I(3 * x + z / 1e6) ~ x", data, partition=pr.EqualCount(3), degree=1)
    np.testing.assert_allclose(res.plot_data(deriv=1)["estimate"], 3, rtol=1e-5)


def test_without_errors_there_are_no_intervals_or_band(data):
    res = pr.fit("y ~ x", data, partition=pr.Tree(4, honest=False))
    frame = res.plot_data()
    assert set(frame["layer"]) == {"dots", "curve"} and frame["lower"].isna().all()
    assert np.isfinite(drawn(res.plot()).get_ylim()).all()


def test_one_huge_interval_does_not_flatten_the_rest(data):
    stray = pd.DataFrame({"x": [2.0, 2.0], "y": [-30.0, 30.0]})
    res = pr.fit("y ~ x", pd.concat([data, stray]), partition=pr.Edges([0.2, 0.4, 0.6, 0.8, 1]))
    low, high = res.plot(band=False).get_ylim()
    assert res.cells["ci_upper"].max() > 300
    assert -5 < low < res.cells["estimate"].min() < res.cells["estimate"].max() < high < 5


def test_steps_are_drawn_on_request_and_as_a_staircase(data):
    res = pr.fit("y ~ x", data, partition=pr.EqualCount(6))
    assert set(res.plot_data()["layer"]) == {"dots", "band"}
    steps = layer(res.plot_data(curve=True), "curve")
    assert steps["piece"].nunique() == 1
    np.testing.assert_allclose(steps["estimate"].unique(), res.cells["estimate"])


def share_of_width(ax, values):
    across = ax.transData.transform(np.column_stack([values, np.ones(len(values))]))[:, 0]
    return (across - ax.bbox.x0) / ax.bbox.width


@pytest.mark.parametrize(
    ("predictor", "scale"),
    [("x", "linear"), ("normal", "linear"), ("tail", "log"), ("I(tail - 1)", "asinh")],
)
@pytest.mark.parametrize("by", [None, "h"])
def test_a_long_tail_leaves_room_for_the_other_rows(data, predictor, scale, by):
    normal = ndtri(data["x"])
    tailed = data.assign(normal=normal, tail=np.exp(2 * normal))
    res = pr.fit(f"y ~ {predictor}", tailed, by=by)
    frame, ax = res.plot_data(), drawn(res.plot())
    assert frame.attrs["x_scale"] == ax.get_xscale() == scale and ax.get_yscale() == "linear"
    assert ("scale" in ax.get_xlabel()) == (scale != "linear")
    values = eval(predictor, {"I": np.asarray, **tailed})
    first, lower, upper, last = share_of_width(ax, np.quantile(values, [0.025, 0.25, 0.75, 0.975]))
    assert first > 0 and last < 1 and upper - lower > 0.15
    dots = share_of_width(ax, layer(frame, "dots")["x"])
    assert 0 < dots.min() < 0.2 and 0.8 < dots.max() < 1
    np.testing.assert_allclose(ax.dataLim.intervalx, frame.attrs["x_limits"])
    assert res.plot(x_scale="linear").get_xscale() == "linear"


def test_a_plot_keeps_in_view_what_the_axes_held(data):
    tailed = data.assign(x=np.exp(2 * ndtri(data["x"])))
    ax = Figure().subplots()
    ax.plot([-5], [30], "o")
    pr.fit("y ~ x", tailed).plot(ax)
    assert ax.get_xscale() == "linear" and ax.get_xlim()[0] < -5 and ax.get_ylim()[1] > 30
    ax = pr.fit("y ~ I(x - 2)", data).plot(pr.fit("y ~ x", tailed).plot())
    assert ax.get_xlim()[0] < -1.9 and ax.get_xlim()[1] > 50


def test_many_groups_have_joined_dots_and_few_have_bands(data):
    few, many = (pr.fit("y ~ x", data, by=by) for by in "hg")
    assert set(few.plot_data()["layer"]) == {"dots", "band"}
    assert layer(few.plot_data(), "dots")["lower"].notna().all()
    assert set(many.plot_data()["layer"]) == {"dots"} and many.plot_data()["lower"].isna().all()
    assert set(many.plot_data(band=True)["layer"]) == {"dots", "band"}
    lines = [line for line in many.plot().lines if line.get_linestyle() == "-"]
    assert sum(len(line.get_xdata()) for line in lines) == len(many.cells)


def is_coloured(frame, points):
    pieces = frame.groupby("piece")
    return np.any([Path(piece[["x", "y"]]).contains_points(points) for _, piece in pieces], axis=0)


@pytest.mark.parametrize("rule", [None, pr.Tree(3), pr.Voronoi(4)], ids=str)
def test_a_map_leaves_empty_land_blank(data, rule):
    radius = np.hypot(data["x"] - 0.5, data["z"] - 0.5)
    ring = data[radius.between(0.25, 0.5)]
    frame = pr.fit("y ~ x + z", ring, partition=rule).plot_data()
    coloured = is_coloured(frame, data[["x", "z"]])
    assert coloured[ring.index].all() and not coloured[~radius.between(0.18, 0.57)].any()


def test_a_map_has_no_gaps_between_a_predictors_few_values(data):
    frame = pr.fit("y ~ x + I(np.round(4 * z))", data).plot_data()
    assert is_coloured(frame, data[["x", "z"]] * [0.8, 4] + [0.1, 0]).all()


def test_dates_stay_dates(data):
    res = pr.fit("y ~ t", data, partition=pr.EqualCount(5))
    assert list(layer(res.plot_data(), "dots")["x"]) == list(res.cells["t_mean"])
    ax = drawn(res.plot())
    first = dates.num2date(ax.lines[-1].get_xdata()[0])
    assert abs(first - res.cells["t_mean"].iloc[0]) < pd.Timedelta("1s")
    assert "2021" in [label.get_text() for label in ax.get_xticklabels()]


@dataclass(frozen=True, eq=False)
class Disc(pr.Partition):
    n_cells = n_predictors = 2

    def locate(self, block):
        return ((block - 0.5) ** 2).sum(axis=0) > 0.1

    def describe(self, variables):
        return ["inside", "outside"]


class DiscRule(pr.Rule):
    def build(self, training):
        return Disc()


@pytest.mark.parametrize(
    ("across", "up", "rule", "agreement"),
    [
        ("x", "z", pr.Gessaman(4), 1),
        ("x", "z", pr.Cubic(0.3), 1),
        ("x", "z", pr.Voronoi(1), 1),
        ("x", "z", pr.Voronoi(150), 1),
        ("I(1e9 + 1e6 * x)", "I(z / 1e3)", pr.Voronoi(9, standardize=False), 1),
        ("x", "z", pr.Tree(12, oblique=True), 1),
        ("x", "g", pr.Tree(12), 1),
        ("g", "h", pr.Tree(5), 1),
        ("g", "h", None, 1),
        ("x", "z", DiscRule(), 0.995),
    ],
    ids=str,
)
def test_each_row_lies_in_one_polygon_of_its_own_cell(data, across, up, rule, agreement):
    res = pr.fit(f"y ~ {across} + {up}", data, partition=rule)
    frame, names = res.plot_data(), {"I": np.asarray, **data}
    axes = [pd.Series(eval(name, names)) for name in (across, up)]
    points = np.transpose([a if a.dtype.kind == "f" else pd.factorize(a, True)[0] for a in axes])
    # A grid starts at the least value, which would otherwise lie exactly on a border.
    points = points + 1e-9 * (points.mean(axis=0) - points)
    hits, found = np.zeros(len(data)), np.full(len(data), -1)
    for _, corners in frame.groupby("piece"):
        inside = Path(corners[["x", "y"]]).contains_points(points)
        hits += inside
        found[inside] = corners["cell"].iloc[0]
    assert (hits == 1).all() and (found == res.apply(data)).mean() >= agreement
    colours = drawn(res.plot()).collections[0].get_array()
    np.testing.assert_array_equal(colours, res.cells["estimate"][frame.groupby("piece").cell.min()])


def test_a_map_names_its_levels_and_shows_its_dates(data):
    res = pr.fit("y ~ t + g", data, partition=pr.Tree(6))
    ax = drawn(res.plot(value="n"))
    assert [label.get_text() for label in ax.get_yticklabels()] == list("abcde")
    assert "2021" in [label.get_text() for label in ax.get_xticklabels()]
    assert set(ax.collections[0].get_array()) == set(res.cells["n"])


def test_a_tree_opens_its_largest_branches(data):
    res = pr.fit("y ~ x + z + g", data, partition=pr.Tree(30))
    whole = res.plot_data(leaves=30)
    np.testing.assert_allclose(whole["estimate"].dropna(), res.cells["estimate"])
    splits = whole.query("role == 'split'").set_index("node")
    assert whole[1:].groupby("parent")["n"].sum().to_dict() == splits["n"].to_dict()
    part = res.plot_data(leaves=7)
    ends = part[part["role"] != "split"]
    assert (len(ends), ends["cells"].sum(), ends["n"].sum()) == (7, 30, res.nobs)
    assert part.query("role == 'split'")["n"].min() >= part.query("role == 'branch'")["n"].max()
    ax = drawn(res.plot(leaves=7))
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 13 and all(0 <= box.x0 < box.x1 <= ax.bbox.x0 for box in boxes)


def test_a_forest_names_few_cells_and_ranks_many(data):
    res = pr.fit("y ~ g", data)
    labels = [label.get_text() for label in res.plot(sort=True).get_yticklabels()]
    means = data.groupby("g")["y"].mean().sort_values(ascending=False)
    assert labels == [f"g = {level}" for level in means.index]
    many = pr.fit("y ~ x + z + w", data, partition=pr.Gessaman(11))
    assert many.plot_data()["estimate"].is_monotonic_decreasing
    assert len(drawn(many.plot()).get_yticks()) < 12


def test_the_fan_shows_each_cells_quantiles(data):
    res = pr.fit("y ~ x", data, partition=pr.EqualCount(5))
    found = res.plot_data("fan", q=[0.9, 0.5, 0.1]).pivot(index="cell", columns="q")["estimate"]
    for cell, y in data["y"].groupby(res.apply(data)):
        assert list(found.loc[cell]) == list(np.quantile(y, [0.1, 0.5, 0.9], method="inverted_cdf"))
    legend = res.plot(kind="fan").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["10% to 90%", "25% to 75%", "50%"]


def test_the_fan_of_one_cell_spans_the_data(data):
    frame = pr.fit("y ~ x", data, partition=pr.EqualCount(1)).plot_data("fan", q=0.5)
    assert list(frame["x"]) == [data.x.min(), data.x.max()]


def test_diagnostics_and_the_size_curve(data):
    res = pr.fit("y ~ x", data)
    dots = res.plot(kind="diagnostics", value="max_leverage").lines[0]
    np.testing.assert_allclose(dots.get_ydata(), 1 / res.cells["n"])
    ring = drawn(res.plot(kind="size")).lines[-1]
    assert ring.get_xydata().tolist() == [[len(res.cells), res.size_curve["risk"].min()]]


@pytest.mark.parametrize("predictors", ["", " + z", " + z + g"])
def test_one_cell_and_constant_data_can_be_drawn(data, predictors):
    ax = drawn(pr.fit(f"y ~ x{predictors}", data.assign(x=1.0, z=2.0, y=3.0)).plot())
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


@pytest.mark.parametrize(
    ("predictors", "kind"),
    [
        ("x", "curve"),
        ("x", "fan"),
        ("x", "diagnostics"),
        ("xg", "map"),
        ("xg", "tree"),
        ("g", None),
    ],
)
def test_users_text_is_not_read_as_mathematics(data, predictors, kind):
    frame = data.assign(g=AWKWARD + data.g)[list(predictors)].add_prefix(AWKWARD)
    res = pr.PartitionRegression(data.y.rename(AWKWARD + "y"), frame).fit()
    ax = drawn(res.plot(kind=kind, label=AWKWARD))
    texts = [text for text in ax.figure.findobj(Text) if "$" in text.get_text()]
    assert len(texts) >= 2 and not any(text.get_parse_math() for text in texts)
    assert ax.get_legend().get_texts()[-1].get_text() == AWKWARD


@pytest.mark.parametrize(
    ("predictors", "kind"),
    [("t", k) for k in (None, "diagnostics", "size")] + [(p, None) for p in ("x+z", "x+z+g", "g")],
)
def test_a_model_saved_without_rows_draws_the_same(data, tmp_path, predictors, kind):
    res = pr.fit(f"y ~ {predictors}", data, controls="w")
    res.save(tmp_path / "fit")
    loaded = pr.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.plot_data(kind), res.plot_data(kind))
    assert drawn(loaded.plot(kind=kind)).has_data()


def test_groups_share_one_axes_and_a_legend(data):
    renamed = data.assign(h=AWKWARD + data.h).rename(columns={"h": AWKWARD})
    grouped = pr.fit("y ~ x", renamed, by=AWKWARD)
    legend = drawn(grouped.plot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list(grouped)
    assert legend.get_title().get_text() == AWKWARD
    assert len({handle.get_color() for handle in legend.legend_handles}) == 2
    frame = grouped.plot_data()
    for group, res in grouped.items():
        assert list(layer(frame[frame.group == group], "dots").estimate) == list(res.cells.estimate)


def test_grouped_maps_share_a_colour_scale(data):
    grouped = pr.fit("y ~ x + z", data, by="g", partition=pr.Gessaman(3))
    axes, estimates = grouped.plot(), grouped.cells["estimate"]
    assert [ax.get_title() for ax in axes] == [f"g = {level}" for level in "abcde"]
    assert {ax.collections[0].get_clim() for ax in axes} == {(estimates.min(), estimates.max())}
    with pytest.raises(ValueError, match="ax must hold 5 Axes"):
        grouped.plot(axes[0])


def test_further_fits_join_the_legend_in_new_colours(data):
    ax = None
    for q in (0.1, 0.9):
        ax = pr.fit("y ~ x", data, quantile=q).plot(ax, label=q)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0.1", "0.9"]
    assert len({line.get_color() for line in ax.lines}) == 2


@pytest.mark.parametrize("method", ["adaptive", "stopping"])
def test_a_sequences_levels_and_estimate(data, method):
    seq = pr.StableSequence(8.0, method).update(data.x, data.y)
    line, *_, ring, bound = drawn(seq.plot()).lines
    np.testing.assert_allclose(line.get_ydata(), seq.diagnostics()["variation"])
    assert list(ring.get_xdata()) == [seq.level] and set(bound.get_ydata()) == {32}
    steps = np.array(drawn(seq.plot(kind="curve")).collections[0].get_segments())
    np.testing.assert_allclose(steps[:, 0], seq.cells[["lower", "estimate"]])


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("y ~ x", {"kind": "pie"}, ValueError, "kind must be one of 'curve'"),
        ("y ~ x", {"kind": "map"}, ValueError, "needs two predictors"),
        ("y ~ x", {"kind": "tree"}, ValueError, "needs a tree"),
        ("y ~ x", {"bands": False}, TypeError, "no option 'bands'.*'band'"),
        ("y ~ x", {"kind": "fan"}, ValueError, "would ignore the controls"),
        ("y ~ x", {"kind": "diagnostics", "value": "rule"}, ValueError, "value must be one of"),
        ("y ~ x", {"dots": False, "curve": False, "band": False}, ValueError, "nothing to plot"),
        ("y ~ I(x - 1)", {"x_scale": "log"}, ValueError, "needs positive values"),
        ("y ~ t", {"x_scale": "log"}, ValueError, "not dates or levels"),
        ("y ~ g", {"kind": "curve"}, ValueError, "one numeric predictor"),
        ("y ~ g", {"kind": "size"}, ValueError, "kept no risks by size"),
    ],
)
def test_a_refused_plot_says_why_and_opens_no_figure(data, formula, options, error, message):
    with pytest.raises(error, match=message):
        pr.fit(formula, data, controls="w").plot(**options)
    assert not pyplot.get_fignums()


def test_a_list_of_cells_lets_a_huge_interval_run_off(data):
    stray = pd.DataFrame({"g": ["z", "z"], "y": [-30.0, 30.0]})
    res = pr.fit("y ~ g", pd.concat([data, stray]))
    ax = res.plot()
    low, high = ax.get_xlim()
    assert -5 < low < res.cells["estimate"].min() < res.cells["estimate"].max() < high < 5
    assert ax.yaxis_inverted() and ax.collections[0].get_segments()[-1][1, 0] > 300


def test_a_narrow_log_scale_has_ticks(data):
    ax = pr.fit("y ~ I(2000 + 10 * x)", data, partition=pr.EqualCount(4)).plot(x_scale="log")
    assert [label.get_text() for label in drawn(ax).get_xticklabels()][:2] == ["2,002", "2,004"]


def test_panels_explain_their_marks_once(data):
    axes = pr.fit("y ~ x", data, by="h", partition=pr.EqualCount(4)).plot(kind="fan")
    assert [ax.get_legend() is None for ax in axes] == [False, True]


@pytest.fixture(scope="module")
def forest(data):
    return pr.fit("y ~ w + t + g + z", data, partition=pr.Forest(20, min_leaf=20), weights="w")


def test_a_forest_ranks_its_predictors(forest):
    shares, ax = forest.importance().nlargest(3), forest.plot(top=3)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(shares.index)
    assert [bar[1, 0] for bar in ax.collections[0].get_segments()] == list(shares)
    assert "w" not in shares and ax.get_xlim()[0] == 0
    with pytest.raises(ValueError, match=r"not 'map'.*Tree"):
        forest.plot(kind="map")


def test_partial_dependence_on_numbers_dates_and_levels(data, forest):
    for name in "zt":
        frame, wanted = forest.plot_data("partial", predictor=name), forest.partial_dependence(name)
        assert layer(frame, "curve")[["x", "estimate"]].values.tolist() == wanted.values.tolist()
        below = [(data[name] <= decile).mean() for decile in layer(frame, "deciles")["x"]]
        np.testing.assert_allclose(below, np.arange(1, 10) / 10, atol=1e-3)
    ax = drawn(forest.plot(kind="partial", predictor="t"))
    assert "2021" in [label.get_text() for label in ax.get_xticklabels()]
    ax = forest.plot(kind="partial", predictor="g")
    assert [label.get_text() for label in ax.get_yticklabels()] == list("abcde")
    assert list(ax.lines[0].get_xdata()) == list(forest.partial_dependence("g")["estimate"])


def test_a_forests_calibration_is_out_of_bag(data, forest):
    rows = data.assign(p=forest.fittedvalues).dropna()
    edges = np.quantile(rows.p, np.arange(1, 10) / 10, method="inverted_cdf")
    tenths = rows.groupby(edges.searchsorted(rows.p, "right"))
    means = [np.average(part[["p", "y"]], axis=0, weights=part.w) for _, part in tenths]
    frame = forest.plot_data("calibration")
    np.testing.assert_allclose(layer(frame, "dots")[["x", "estimate"]], means)
    assert set(frame["layer"]) == {"dots", "curve", "diagonal"}
    binary = pr.fit("I(y > 1) ~ x + z", data, partition=pr.Forest(20, min_leaf=20))
    assert len(binary.plot(kind="calibration").collections) == 1
