"""Several fits in one table, by statsmodels and by maketables."""

import html

import numpy as np
import pandas as pd
import pytest
from maketables import ETable
from statsmodels.iolib.summary2 import summary_col
from statsmodels.regression.linear_model import OLS

import partreg as pr

NAME = "<b>50%_z</b>"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((300, 3)) * 6, columns=["x", NAME, "y_$"])
    return frame.assign(t=pd.date_range("2020-01-01", periods=300, freq="h"))


@pytest.fixture(scope="module")
def fits(data):
    return [
        pr.fit("`y_$` ~ x", data, partition=pr.Edges([3])),
        pr.fit("`y_$` ~ x", data, partition=pr.Edges([3]), controls=f"`{NAME}`"),
        pr.fit(f"`y_$` ~ x + `{NAME}`", data, partition=pr.Cubic(3, offset=[0, 0])),
        pr.fit("`y_$` ~ t", data, partition=pr.Edges(["2020-01-05 08:30"])),
    ]


def test_summary_col_shows_what_it_shows_for_the_same_ols(data, fits):
    centred = data[NAME] - data[NAME].mean()
    dummies = pd.DataFrame({"x <= 3": data.x <= 3, "x > 3": data.x > 3, NAME: centred})
    ols = OLS(data["y_$"], dummies.astype(float)).fit(cov_type="HC2")
    table = summary_col([fits[1], ols], stars=True, info_dict={"N": lambda r: f"{r.nobs:.0f}"})
    frame = table.tables[0]
    assert list(frame.index[:6:2]) == list(dummies)
    assert list(frame.iloc[:, 0]) == list(frame.iloc[:, 1])


def test_summary_col_lines_up_shared_cells(fits):
    frame = summary_col(fits).tables[0]
    assert list(frame.loc["x <= 3"]) == [*(f"{f.params['x <= 3']:.4f}" for f in fits[:2]), "", ""]


def test_maketables_reads_the_fits_and_leaves_them_alone(fits):
    table = ETable(fits[:3], coef_fmt="b:.4f (se:.4f) ci95l:.4f")
    res = fits[1]
    expected = f"{res.params[NAME]:.4f} ({res.bse[NAME]:.4f}) {res.conf_int().loc[NAME, 0]:.4f}"
    assert table.df.loc["coef"].loc[NAME].iloc[1] == expected
    assert res.params.index.name is None
    page = table.make(type="gt").as_raw_html()
    assert "x &lt;= 3" in page and html.escape(NAME) in page and NAME not in page


def test_escaped_labels_keep_maketables_latex_valid(fits):
    latex = ETable([pr.escape_labels(fit, "latex") for fit in fits]).make(type="tex")
    rows = [line for line in latex.splitlines() if r"\makecell" in line]
    assert len(rows) == 9
    assert {row.replace(r"\&", "").count("&") for row in rows} == {len(fits)}
    assert rows[0].startswith(rf"x $\leq$ 3 & \makecell{{{fits[0].params.iloc[0]:.3f}")
    assert rows[2].startswith(r"$<$b$>$50\%\_z$<$/b$>$ &")
    assert r"y\_\$" in latex and r"08{\char58}30" in latex


def test_escaped_labels_keep_summary_col_html_valid(fits):
    page = summary_col([pr.escape_labels(fit, "html") for fit in fits]).as_html()
    assert "<b>" not in page
    assert html.unescape(page).split() == summary_col(fits).as_html().split()


def test_unknown_markup_is_refused(fits):
    with pytest.raises(ValueError, match="markup must be one of 'latex', 'html'"):
        pr.escape_labels(fits[0], "tex")
