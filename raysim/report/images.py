"""A chart as Vega-Lite, and as a file."""

from pathlib import Path
from typing import Any

import altair as alt

from raysim.errors import RaysimError
from raysim.report.charts.theme import Chart
from raysim.report.vega import vl_convert
from raysim.tables.writing import write_whole

_FORMATS: dict[str, dict[str, int]] = {".svg": {}, ".png": {"ppi": 300}, ".pdf": {}}
"""The options of each."""


def specification(chart: Chart) -> dict[str, Any]:
    """A chart in Vega-Lite, with its data."""
    with alt.data_transformers.enable("default", max_rows=None):
        return dict(chart.to_dict(validate=False))


def save_chart(chart: Chart, path: str | Path) -> None:
    """Save in the format that the suffix names, whole or not at all."""
    path = Path(path)
    if (suffix := path.suffix.lower()) not in _FORMATS:
        raise RaysimError(f"Can't write {path}: end its name in one of {', '.join(_FORMATS)}.")
    arguments = {"vl_spec": specification(chart), "allowed_base_urls": [], **_FORMATS[suffix]}
    write_whole(path, vl_convert(f"vegalite_to_{suffix[1:]}", **arguments))
