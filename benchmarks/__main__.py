"""The table of every feature's time and memory beside its peer.

python -m benchmarks [--only TEXT]... [--no-peers]

It exits with 1 if a target is missed. See benchmarks/peers for how to install the peers.
"""

import argparse
import sys

import pandas as pd

from benchmarks import (
    analysis_scale,
    assessment,
    dynamic,
    fitting,
    report_scale,
    scaling,
    whole_study,
)
from benchmarks.measuring import Row
from raysim.tables.writing import render

GROUPS = (whole_study, fitting, assessment, dynamic, scaling, analysis_scale, report_scale)


def _time(seconds):
    if seconds is None:
        return ""
    return f"{_figure(seconds * 1000)} ms" if seconds < 1 else f"{_figure(seconds)} s"


def _figure(value):
    return f"{float(f'{value:.3g}'):,g}"


def cells(row: Row) -> dict[str, str]:
    sense = "as long" if row.at_most else "faster"
    target = "" if row.target is None else f"{'≤' if row.at_most else '≥'} {_figure(row.target)}×"
    return {
        "Work": row.work,
        "Time": _time(row.seconds),
        "Memory": "" if row.megabytes is None else f"{row.megabytes:,.0f} MB",
        "Beside": row.peer,
        "Its time": _time(row.peer_seconds),
        "Ratio": "" if row.ratio is None else f"{_figure(row.ratio)}× {sense}",
        "Target": target + ("" if row.holds else ", missed"),
        "Log-likelihood": "" if row.loglik_gain is None else f"{row.loglik_gain:+z.2f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="rows whose name has this text")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()

    def wanted(work):
        return any(text.lower() in work.lower() for text in options.only or [""])

    rows = []
    for group in GROUPS:
        for row in group.rows(wanted, not options.no_peers):
            print(" | ".join(cells(row).values()), file=sys.stderr)
            rows.append(row)
    print(render(pd.DataFrame(map(cells, rows)), "markdown").replace("\\`", "`"), end="")
    sys.exit(not all(row.holds for row in rows))
