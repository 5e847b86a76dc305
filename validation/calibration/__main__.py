"""``python dev.py coverage [replications] [pattern]`` runs the entries that match, or the table.

The pattern is searched for in "set: design: output", as in "table: 15 clusters: band".
"""

import argparse
import re
import sys
from dataclasses import replace

from validation.calibration import report
from validation.calibration.known import unexpected
from validation.calibration.sets import MEAN_TARGETS, SETS


def _run(title, replications, pattern, seed):
    for case in SETS[title]:
        named = ((f"{title}: {case.name}: {name}", name) for name in case.outputs)
        outputs = {name: case.outputs[name] for text, name in named if re.search(pattern, text)}
        if outputs:
            yield from replace(case, outputs=outputs).run(replications, seed)


def _printed(entries):
    for entry in entries:
        print(report.line(entry), flush=True)
        yield entry


def main(arguments):
    parser = argparse.ArgumentParser("python dev.py coverage", description=__doc__)
    parser.add_argument("replications", nargs="?", type=int, default=200)
    parser.add_argument("pattern", nargs="?", default="^table", help=f"sets: {list(SETS)}")
    parser.add_argument("--seed", type=int, default=0)
    options, entries = parser.parse_args(arguments), []
    for title in SETS:
        entries += (own := list(_printed(_run(title, **vars(options)))))
        if own and title == "table":
            print(f"\n{report.grid(own)}\n")
        elif len({entry.design for entry in own}) > 1:
            entries += _printed(report.means(title, own, MEAN_TARGETS))
    if not entries:
        parser.error(f"no entry matches {options.pattern!r}. The sets are {list(SETS)}")
    print(*report.conclusions(entries), sep="\n")
    return int(any(map(unexpected, entries)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
