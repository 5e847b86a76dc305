"""How each output is read from a trial, beside a truth that does not come from the fit."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logit

from validation.calibration.claims import Comparison, Intervals, PValue
from validation.peers import rdrobust

LEVELS = np.linspace(0.025, 0.975, 39)
NEW_ROWS = 200


def _t_width(variance, freedom):
    return 2 * stats.t.ppf(0.975, freedom) * np.sqrt(variance)


def _welch_width(first, second):
    parts = np.array([np.var(y, ddof=1) / len(y) for y in (first, second)])
    freedom = parts.sum() ** 2 / (parts**2 / [len(first) - 1, len(second) - 1]).sum()
    return _t_width(parts.sum(), freedom)


def _mean_width(rows):
    """Return the width of Student's interval, or of Welch's for the effect of a treatment."""
    if "treated" in rows:
        return _welch_width(rows.y[rows.treated == 1], rows.y[rows.treated == 0])
    return _t_width(rows.y.var() / len(rows), len(rows) - 1)


def _regression_width(rows, names):
    """Return the width of the classical interval for the last of some columns' coefficients."""
    columns = np.column_stack([np.ones(len(rows)), rows[names]])
    squares, spare = np.linalg.lstsq(columns, rows.y)[1][0], len(rows) - len(names) - 1
    return _t_width(squares / spare * np.linalg.inv(columns.T @ columns)[-1, -1], spare)


def _rows_by_cell(trial):
    data, name = trial.data, trial.design.options.get("treatment")
    rows = data.assign(treated=data[name]) if name else data
    groups = rows.groupby(np.asarray(trial.results.apply(data)))
    return [groups.get_group(cell) for cell in trial.cells.index]


def _cell_widths(trial):
    # An honest rule estimates on some of a cell's rows only.
    pairs = zip(_rows_by_cell(trial), trial.cells.n, strict=True)
    return [_mean_width(rows) * np.sqrt(len(rows) / n) for rows, n in pairs]


def _true_parameters(trial):
    truth = trial.cells.truth.to_numpy()
    return logit(truth) if trial.design.options.get("family") == "logit" else truth


def cells(trial):
    found = trial.cells
    return Intervals(found.ci_lower, found.ci_upper, found.truth, lambda: _cell_widths(trial))


def cell_coefficients(trial):
    limits = trial.results.conf_int().to_numpy().T
    return Intervals(*limits, _true_parameters(trial), lambda: _cell_widths(trial))


def contrasts(trial):
    """Each cell against the first."""
    truth = _true_parameters(trial)
    matrix = np.eye(max(len(truth), 2))[1:, : len(truth)] - np.eye(len(truth))[0]
    test = trial.results.t_test(matrix)

    def textbook():
        first, *others = _rows_by_cell(trial)
        return [_welch_width(first.y, other.y) for other in others]

    return Intervals(*test.conf_int().T, matrix @ truth, textbook)


def joint_test(trial):
    """That the first, the middle and the last cell differ as they truly do."""
    truth = _true_parameters(trial)
    picks = np.eye(len(truth))[np.unique([0, len(truth) // 2, len(truth) - 1])]
    matrix = picks[1:] - picks[0] if len(picks) > 1 else picks
    return PValue(float(trial.results.wald_test((matrix, matrix @ truth)).pvalue))


def spread(trial):
    found, truth = trial.results.spread(), trial.cells.truth.to_numpy()

    def textbook():
        first, *_, last = _rows_by_cell(trial)
        return _welch_width(first.y, last.y)

    return Intervals(found.ci_lower, found.ci_upper, truth[-1] - truth[0], textbook)


def sort_spread(trial):
    found = trial.results.spread()

    def fama_macbeth():
        data = trial.data
        rank = data.groupby("month").x.rank(pct=True)
        high, low = (data[end].groupby("month").y.mean() for end in (rank > 0.8, rank <= 0.2))
        return _t_width((high - low).var() / len(high), len(high) - 1)

    return Intervals(found.ci_lower, found.ci_upper, trial.design.answer, fama_macbeth)


def _true_quantiles(trial, level):
    return trial.population.quantiles(trial.cell_of_population, trial.cells.index, level)


def _quantile_widths(trial, level):
    """Return the large-sample widths for a normal y."""
    variance = level * (1 - level) / stats.norm.pdf(stats.norm.ppf(level)) ** 2
    return np.sqrt(variance) * np.array(_cell_widths(trial))


def cell_quantiles(level):
    def read(trial):
        found, truth = trial.results.cell_quantiles(level), _true_quantiles(trial, level)
        limits = found.ci_lower, found.ci_upper
        return Intervals(*limits, truth, lambda: _quantile_widths(trial, level))

    return read


def fitted_quantiles(trial):
    found, level = trial.cells, trial.design.options["quantile"]
    truth = _true_quantiles(trial, level)
    return Intervals(found.ci_lower, found.ci_upper, truth, lambda: _quantile_widths(trial, level))


def curve(trial):
    """At evenly spaced ranks over the central 95% of x."""
    design, data = trial.design, trial.data
    ranks = np.rint(LEVELS * (len(data) - 1)).astype(int)
    points = data[design.predictors].sort_values("x").iloc[ranks]
    limits = trial.results.get_prediction(points, design.deriv).conf_int()
    return Intervals(*limits.T, design.truth(points))


def band(trial):
    found = trial.results.conf_band(deriv=trial.design.deriv)
    return Intervals(found.lower, found.upper, trial.design.truth(found), is_band=True)


def band_extent(trial):
    """The band's greatest width beside the cells' range, if it spans the central 95% of x."""
    found, cells = trial.results.conf_band(), trial.results.cells
    low, high = trial.data.x.quantile(LEVELS[[0, -1]])
    spans = found.x.min() <= low and found.x.max() >= high and found.notna().all(axis=None)
    widest = (found.upper - found.lower).max() if spans else np.nan
    return Comparison(widest, cells.ci_upper.max() - cells.ci_lower.min())


def _new_rows(trial):
    return trial.fresh.sample(min(NEW_ROWS, len(trial.fresh)), random_state=0)


def curve_at_new_rows(trial):
    new = _new_rows(trial)
    limits = trial.results.get_prediction(new[trial.design.predictors]).conf_int()
    return Intervals(*limits.T, trial.design.truth(new))


def new_y(trial):
    new = _new_rows(trial)
    limits = trial.results.get_prediction(new.drop(columns="y")).conf_int(obs=True)
    return Intervals(*limits.T, new.y, lambda: _t_width(trial.data.e.var(), np.inf))


def out_of_bag_error(trial):
    """Beside the error on new rows: the sample's own noise, plus the misses of the curve."""
    design, data, new, results = trial.design, trial.data, trial.fresh, trial.results
    noise = np.average((data.y - design.truth(data)) ** 2, weights=design.weights(data))
    misses = (results.predict(new[design.predictors]) - design.truth(new)) ** 2
    return Comparison(results.mse_resid, noise + misses.mean())


def control(trial):
    limits, truth = trial.results.conf_int().loc["w"], trial.design.answer
    return Intervals(*limits, truth, lambda: _regression_width(trial.data, ["x", "w"]))


def cell_slopes(trial):
    limits = trial.results.conf_int()
    limits = limits[limits.index.str.endswith(": x")].to_numpy().T

    def textbook():
        return [_regression_width(rows, ["w", "x"]) for rows in _rows_by_cell(trial)]

    return Intervals(*limits, trial.design.truth(trial.data.head(1)), textbook)


def line_slope(trial):
    limits = trial.results.fit_polynomial(1).conf_int().loc["x"]
    truth = trial.design.truth(trial.data.head(1))
    return Intervals(*limits, truth, lambda: _regression_width(trial.data, ["w", "x"]))


def null_test(null):
    """Return the test of a shape, or of a polynomial's degree."""

    def read(trial):
        results = trial.results
        test = results.test_shape if isinstance(null, str) else results.test_polynomial
        return PValue(test(null).pvalue)

    return read


def model_test(trial):
    truth = trial.design.truth
    return PValue(trial.results.test_model(lambda x: truth(pd.DataFrame({"x": x}))).pvalue)


def bound_test(side):
    """Return the test that a flat curve keeps to one side of its own level."""

    def read(trial):
        level = trial.design.truth(trial.data)[0]
        return PValue(trial.results.test_bound(**{side: level}).pvalue)

    return read


def group_test(trial):
    return PValue(trial.results.compare().pvalue)


def group_difference(trial):
    found = trial.results.difference(1, 0)
    return Intervals(found.lower, found.upper, 0.0, is_band=True)


def average(trial):
    found, rows = trial.results.average(), trial.data.assign(treated=trial.data.d)
    limits = found.ci_lower, found.ci_upper
    return Intervals(*limits, trial.population.mean, lambda: _mean_width(rows))


def _our_jump(trial):
    fuzzy = "took" if "took" in trial.data else None
    return trial.results.jump(trial.design.deriv, fuzzy).iloc[0]


def _peer_jump(trial):
    data, options = trial.data, trial.design.options
    named = {"cluster": options.get("cluster"), "covs": options.get("controls"), "fuzzy": "took"}
    columns = {option: data[name] for option, name in named.items() if name in data}
    (cutoff,) = options["partition"].breaks
    return rdrobust(data.y, data.x, c=cutoff, deriv=trial.design.deriv, **columns)


def jump(trial):
    def textbook():
        peer = _peer_jump(trial)
        return peer.ci_upper - peer.ci_lower

    found = _our_jump(trial)
    return Intervals(found.ci_lower, found.ci_upper, trial.design.answer, textbook)


def peer_jump(trial):
    found = _peer_jump(trial)
    return Intervals(found.ci_lower, found.ci_upper, trial.design.answer)


def bandwidth(trial):
    return Comparison(_our_jump(trial).bandwidth, _peer_jump(trial).bandwidth)
