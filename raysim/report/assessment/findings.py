"""What the page of a test shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Findings:
    """Scores are on the reporting scale. A table that could not be had is empty.

    `precision` has each primary factor's `reliability` and typical `error`. `items` has the columns
    of `Fit.item_fit`, with each item's `answers` and `direction`.
    """

    facts: Mapping[str, str]
    problems: Sequence[str]
    notes: Sequence[str]
    scale_name: str
    precision: pd.DataFrame
    items: pd.DataFrame
    pairs: pd.DataFrame
    distractors: pd.DataFrame
    anchors: pd.DataFrame
    distribution: pd.DataFrame
    wright_map: pd.DataFrame
    curves: pd.DataFrame
    information: pd.DataFrame
    raw_scores: pd.DataFrame
    parameters: Mapping[str, pd.DataFrame]
