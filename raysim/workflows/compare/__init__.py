"""The subscore analysis of Yavuz Temel et al. (2022): which model fits, and what to report."""

from raysim.workflows.compare.comparison import Comparison
from raysim.workflows.compare.workflow import compare

__all__ = ["Comparison", "compare"]
