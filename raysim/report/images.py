"""What needs vl-convert: a chart as a file, and the library that draws charts in a page.

vl-convert's JavaScript engine reserves a huge range of addresses, and aborts its process if it
can't have them. So each call has a process of its own.
"""

import json
import resource
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import altair as alt

from raysim.errors import RaysimError
from raysim.report.charts.theme import Chart
from raysim.tables.writing import write_whole

VEGA_LITE = alt.SCHEMA_VERSION.rpartition(".")[0]

_FORMATS: dict[str, dict[str, int]] = {".svg": {}, ".png": {"ppi": 300}, ".pdf": {}}
"""The options of each."""

_CALL = """
import json, resource, sys, vl_convert
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
result = getattr(vl_convert, sys.argv[1])(**json.load(sys.stdin))
sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
"""


class DrawingError(RaysimError):
    """vl-convert failed."""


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
    write_whole(path, _vl_convert(f"vegalite_to_{suffix[1:]}", **arguments))


@cache
def drawing_library() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script."""
    return _vl_convert("javascript_bundle").decode()


def _vl_convert(function: str, **arguments: object) -> bytes:
    # -P keeps the user's own modules in the working folder from standing in for these.
    call = subprocess.run(
        [sys.executable, "-P", "-c", _CALL, function],
        input=json.dumps({**arguments, "vl_version": VEGA_LITE}).encode(),
        capture_output=True,
        check=False,
    )
    if not call.returncode:
        return call.stdout
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if call.returncode < 0 and limit != resource.RLIM_INFINITY:
        raise DrawingError(
            f"vl-convert, which draws figures, can't start within {limit / 2**30:.0f} GB of "
            "address space (ulimit -v). For figures, raise that limit or use another machine."
        )
    lines = call.stderr.decode(errors="replace").strip().splitlines()
    reason = lines[-1] if lines and call.returncode > 0 else f"exit status {call.returncode}"
    raise DrawingError(f"vl-convert, which draws figures, failed ({reason}).")
