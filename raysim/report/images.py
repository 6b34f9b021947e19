"""A chart as a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from raysim.dashboards.theme import Chart
from raysim.errors import RaysimError
from raysim.tables.writing import write_whole

VEGA_LITE = alt.SCHEMA_VERSION.rpartition(".")[0]

_CONVERTERS: dict[str, Callable[..., str | bytes]] = {
    ".svg": vl_convert.vegalite_to_svg,
    ".png": partial(vl_convert.vegalite_to_png, ppi=300),
    ".pdf": vl_convert.vegalite_to_pdf,
}


def specification(chart: Chart) -> dict[str, Any]:
    """A chart in Vega-Lite, with its data."""
    with alt.data_transformers.enable("default", max_rows=None):
        return dict(chart.to_dict(validate=False))


def save_chart(chart: Chart, path: str | Path) -> None:
    """Save in the format that the suffix names, whole or not at all."""
    path = Path(path)
    convert = _CONVERTERS.get(path.suffix.lower())
    if convert is None:
        raise RaysimError(f"Can't write {path}: end its name in one of {', '.join(_CONVERTERS)}.")
    write_whole(path, convert(specification(chart), vl_version=VEGA_LITE, allowed_base_urls=[]))
