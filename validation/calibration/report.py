"""Printing entries, the table as a grid, and what failed."""

from collections import Counter

import numpy as np
import pandas as pd

from validation.calibration import table
from validation.calibration.cases import Entry
from validation.calibration.known import KNOWN, unexpected


def _verdict(entry):
    if faults := unexpected(entry):
        return "FAILS: " + ", ".join(faults)
    return "known: " + ", ".join(entry.faults()) if entry.faults() else ""


def line(entry):
    figures = ", ".join(f"{name} {value:.3f}" for name, (value, _) in entry.figures.items())
    text = f"{entry.design + ': ' + entry.output:62} {entry.replications:5} runs  {figures}"
    refusals = "".join(f"\n    refused: {why}" for why, _ in entry.refusals.most_common(1))
    return f"{text}  {_verdict(entry)}".rstrip() + refusals


def _main_figure(entry):
    return next(iter(entry.figures.items()))


def means(title, entries, targets):
    """Yield an entry for each output's mean over a set of designs, with the range of its values."""
    rows = [(e.output.split(",")[0], *_main_figure(e)) for e in entries]
    found = pd.DataFrame(rows, columns=["output", "figure", "pair"])
    for (output, figure), group in found.groupby(["output", "figure"], sort=False):
        values = pd.Series([value for value, _ in group.pair]).dropna()
        mean = np.exp(np.log(values).mean()) if figure == "ratio" else values.mean()
        figures = {figure: mean, "least": values.min(), "most": values.max()}
        figures = {name: (value, 0.0) for name, value in figures.items()}
        yield Entry(
            f"mean {output}", title, figures, targets.get(output, {}), len(values), Counter()
        )


def grid(entries):
    """Return the table, with a row for each output and a numbered column for each hazard."""
    found = {(entry.output, entry.design): entry for entry in entries}
    hazards = [name for name in table.HAZARDS if any(name == design for _, design in found)]
    outputs = [name for name in table.OUTPUTS if any(name == output for output, _ in found)]

    def square(output, hazard):
        if (entry := found.get((output, hazard))) is None:
            return "-  " if table.why_not(output, hazard) else ""
        figure, (value, _) = _main_figure(entry)
        mark = "!" if unexpected(entry) else "k" if entry.faults() else " "
        partly = "?" if entry.figures["answered"][0] < 0.9 else " "
        return ("" if figure == "answered" or np.isnan(value) else f"{value:.2f}") + mark + partly

    lines = [" " * 23 + "".join(f"{number:>4}  " for number in range(1, len(hazards) + 1))]
    lines += [f"{o:23}" + "".join(f"{square(o, h):>6}" for h in hazards) for o in outputs]
    lines += [
        "",
        "Coverage, or a test's rejections. ! fails, k is a known failure, - cannot apply,",
    ]
    lines += ["? answers under 90% of the time."]
    for number, hazard in enumerate(hazards, 1):
        reasons = dict.fromkeys(filter(None, (table.why_not(o, hazard) for o in outputs)))
        because = f". Not for an output where {', or '.join(reasons)}" if reasons else ""
        lines.append(f"{number:4}  {hazard}{because}")
    for (output, hazard), (_, reason) in table.UNSUPPORTED.items():
        if (output, hazard) in found:
            share = found[output, hazard].figures["answered"][0]
            lines.append(f"{hazard}: {output} answers {share:.0%}, as {reason}")
    return "\n".join(line.rstrip() for line in lines)


def conclusions(entries):
    """Yield a line for each failure, known or not, and for each known one that now passes."""
    for entry in entries:
        where = f"{entry.design}: {entry.output}"
        for fault, reason in KNOWN.get((entry.design, entry.output), {}).items():
            state = "Known failure" if fault in entry.faults() else "NOW PASSES, though listed"
            yield f"{state}. {where}, {fault}. {reason}"
    yield from (f"FAILURE. {line(entry)}" for entry in entries if unexpected(entry))
