"""The factor levels and settings that shape a built-in study like the user's own data."""

from typing import Any

from raysim.errors import RaysimError
from raysim.tables.layout import Layout, as_flags
from raysim.tables.log_layout import LogLayout
from raysim.workflows.fit.inputs import Map, Table
from raysim.workflows.study.look_alike.subscores import like_test


def overrides(study: str, data: Table, items: Map | None = None, **flags: Any) -> dict[str, Any]:
    """For a test. A log gets a generator of its own, from `multi_attempt.like_log`."""
    if study != "subscores":
        raise RaysimError(
            "--like shapes the studies multi-attempt and subscores. Name one of them."
        )
    if for_logs := flags.keys() & LogLayout.keywords() - Layout.keywords():
        raise RaysimError(f"The subscores study takes no log. Leave out {as_flags(for_logs)}.")
    if items is None:
        raise RaysimError("The subscores study needs your item map too. Give it with --items.")
    return like_test(data, items, Layout.of(flags, ["items"]))
