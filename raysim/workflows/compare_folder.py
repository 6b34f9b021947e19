"""All that a comparison's page is made of, in one file of its folder, for `raysim export`.

The CSV files are for people and spreadsheets: they have lost their types, and may be edited. This
lies outside `compare`, so that exporting does not wait for the engine to load.
"""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from raysim.errors import RaysimError

if TYPE_CHECKING:
    from raysim.report.page import Page

ARCHIVE, SCORES, ALL_SCORES = "report_data.zip", "scores.csv", "all_scores.parquet"
MARK = ".raysim-compare"
"""It lists a comparison's own files, which the next one may replace while they are unchanged."""
_WORDS = "words.json"


def packed(tables: Mapping[str, pd.DataFrame], words: Mapping[str, Any]) -> bytes:
    """`words` are the other arguments of `compare_page`."""
    from raysim.report.page import path_digest

    words = {**words, "sources": sorted(map(path_digest, words["sources"]))}
    contents = {f"{name}.parquet": table.to_parquet() for name, table in tables.items()}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in {**contents, _WORDS: json.dumps(words).encode()}.items():
            # An entry made from its name alone would hold the time.
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def is_comparison(folder: str | os.PathLike[str]) -> bool:
    # `os.path` gives False, and no error, for a URL or a folder that can't be entered.
    paths = (os.path.expanduser(Path(folder, name)) for name in (ARCHIVE, MARK))  # noqa: PTH111
    return any(map(os.path.isfile, paths))


def open_comparison(folder: str | os.PathLike[str]) -> "Page":
    """The report of a saved comparison, with `chart`, `table` and `export`."""
    from raysim.report.compare.page import compare_page

    folder = Path(folder).expanduser()
    try:
        with zipfile.ZipFile(folder / ARCHIVE) as archive:
            words = json.loads(archive.read(_WORDS))
            tables = {
                Path(name).stem: pd.read_parquet(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name != _WORDS
            }
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, pa.ArrowException) as error:
        raise RaysimError(
            f"{folder / ARCHIVE} is missing or damaged. Repeat `raysim compare` to write it."
        ) from error
    own = [*(f"{name}.csv" for name in tables), SCORES, ALL_SCORES]
    page = compare_page(tables, **words | {"sources": [str(folder / name) for name in own]})
    return replace(page, source_digests=words["sources"])
