"""The results of one fit for each group, and comparisons between them."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Floats
from partreg.checks import fraction
from partreg.inference.between import joint_root
from partreg.inference.estimate import Estimate
from partreg.inference.hypotheses import CurveTest, differences, equality_test
from partreg.inference.process import Process
from partreg.results import bands
from partreg.results.analysis import Analysis, RowsNotSavedError
from partreg.results.points import place
from partreg.results.results import PartitionResults
from partreg.results.saving import save_fits
from partreg.results.summary import Summary
from partreg.storage.archive import File

MAX_COMPARED = 30


def _with_rows(analysis: Analysis) -> Estimate:
    """Return the corrected estimate, fitted again if it came from a file."""
    corrected = analysis.corrected
    return corrected if hasattr(corrected, "fit") else analysis.refit(corrected.curve.basis)


def _shared_root(analyses: list[Analysis]) -> Floats | None:
    """Return the root of the curves' joint covariance, unless they are independent."""
    if not analyses[0].record.clusters and analyses[0].errors.name != "HAC":
        return None
    try:
        return joint_root([_with_rows(analysis) for analysis in analyses])
    except RowsNotSavedError as error:
        message = f"the groups are taken to share no clusters or periods. To check, {error}"
        warnings.warn(message, stacklevel=4)
        return None


class GroupedResults(Mapping[Any, PartitionResults]):
    """A mapping from each level of ``by`` to its ``PartitionResults``.

    Attributes
    ----------
    by : str
        The name of the grouping column.
    set_aside : dict
        The groups that could not be fitted, such as one with a single row, and the reasons.
    """

    def __init__(
        self, by: str, results: dict[Any, PartitionResults], set_aside: dict[Any, str] | None = None
    ) -> None:
        self.by, self._results, self.set_aside = by, results, set_aside or {}

    def __getitem__(self, group: Any) -> PartitionResults:
        if group in self.set_aside:
            raise KeyError(f"{self.by} = {group!r} was set aside: {self.set_aside[group]}")
        return self._results[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<GroupedResults: {len(self)} fits by {self.by}>"

    @property
    def cells(self) -> pd.DataFrame:
        """Every group's cells, indexed by group and cell."""
        return pd.concat({group: fit.cells for group, fit in self.items()}, names=[self.by, "cell"])

    def summary(self, alpha: float = 0.05, max_rows: int | None = 60) -> Summary:
        """Return one report with each group's tables.

        Parameters
        ----------
        alpha : float, default 0.05
        max_rows : int or None, default 60

        Returns
        -------
        Summary
        """
        reports = {
            f"{self.by} = {group}": fit.summary(alpha, max_rows) for group, fit in self.items()
        }
        fits = list(self.values())
        overview = {
            "group": list(reports),
            "n": [fit.nobs for fit in fits],
            "cells": [len(fit._analysis.occupied) for fit in fits],
            "R-squared": [fit.rsquared for fit in fits],
        }
        tables = [pd.DataFrame(overview)]
        notes: dict[str, None] = {}
        for label, report in reports.items():
            for table in report.tables:
                tables.append(
                    table.rename(columns={table.columns[0]: f"{label}: {table.columns[0]}"})
                )
            for note in report.notes:
                shared = all(note in other.notes for other in reports.values())
                notes[note if shared else f"{label}: {note}"] = None
        for group, reason in self.set_aside.items():
            notes[f"{self.by} = {group} was set aside: {reason}."] = None
        first = next(iter(reports.values()))
        totals = {
            "No. Observations": f"{sum(fit.nobs for fit in fits):,}",
            "Groups": f"{len(self):,}",
        }
        facts = [*first.facts[:6], *totals.items(), first.facts[7]]
        return Summary(f"{first.title} by {self.by}", facts, tables, list(notes), max_rows)

    def _differences(self, groups: tuple[Any, ...]) -> tuple[Analysis, Floats, Process]:
        if unknown := [group for group in groups if group not in self]:
            raise ValueError(f"{self.by} has no group {unknown[0]!r}; it has {list(self)}")
        if not 2 <= len(set(groups)) == len(groups) <= MAX_COMPARED:
            raise ValueError(
                f"compare from 2 to {MAX_COMPARED} different groups, not {len(groups)}"
            )
        analyses = [self[group]._analysis for group in groups]
        for group, analysis in zip(groups, analyses, strict=True):
            if reason := analysis.record.incomparable:
                raise ValueError(
                    f"the difference of {self.by} = {group!r} from other groups is not identified: "
                    f"{reason}. Compare the others, or fit again on groups that share more"
                )
        grids = [bands.grid(analysis, bands.TEST_POINTS).x for analysis in analyses]
        x = np.unique(np.hstack(grids), axis=1)
        x = x[:, :: max(len(groups) // 2, 1)]
        curves = [bands.curve_process(a, place(a, list(x)), strict=True) for a in analyses]
        joined = Process.joined(curves, _shared_root(analyses))
        return analyses[0], x, differences(joined, len(groups))

    def compare(self, *groups: Any) -> CurveTest:
        """Test that the groups have the same regression function, wherever their data overlap.

        Clusters, and periods under HAC errors, may have rows in several groups.

        Parameters
        ----------
        *groups
            The groups to compare. By default, all of them.

        Returns
        -------
        CurveTest
        """
        analysis, _, gaps = self._differences(groups or tuple(self))
        return equality_test(gaps, analysis.settings.seed)

    def difference(self, first: Any, second: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Return a band for one group's curve less another's. A GLM is on its link's scale.

        Parameters
        ----------
        first, second
            The groups.
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
            The predictors, ``estimate``, ``lower`` and ``upper``, where both groups have data.
        """
        analysis, x, gap = self._differences((first, second))
        margin = gap.half_widths(fraction("alpha", alpha), analysis.settings.seed)[gap.usable]
        estimate = gap.estimate[gap.usable]
        limits = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin}
        return bands.band_frame(analysis, list(x[:, gap.usable]), **limits)

    @property
    def _analyses(self) -> dict[Any, Analysis]:
        return {group: fit._analysis for group, fit in self.items()}

    def plot(self, ax: Any = None, kind: str | None = None, **options: Any) -> Any:
        """Draw the groups' curves on one Axes, or any other kind in a panel for each group.

        Takes the arguments of ``PartitionResults.plot``.
        """
        from partreg.results import plots

        return plots.plot_groups(self.by, self._analyses, ax, kind, **options)

    def plot_data(self, kind: str | None = None, **options: Any) -> pd.DataFrame:
        """Return the frame that ``plot`` draws, given the same ``kind`` and options."""
        from partreg.results import plots

        return plots.group_plot_data(self.by, self._analyses, kind, **options)

    def save(self, path: File, keep_data: bool = False) -> None:
        """Write all the groups' fits to one file. See ``PartitionResults.save``."""
        formula = next(iter(self.values())).model.formula
        save_fits(path, self._analyses, formula, self.by, keep_data, self.set_aside)
