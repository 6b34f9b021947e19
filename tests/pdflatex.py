"""Compiles tables as a paper would: on A4 with 1-inch margins, and only the packages they name."""

import re
import shutil
import subprocess

import pytest

_PREAMBLE = r"""\documentclass[12pt,a4paper]{article}
\setlength{\oddsidemargin}{0pt}\setlength{\textwidth}{\dimexpr\paperwidth-2in}
\setlength{\topmargin}{-\dimexpr\headheight+\headsep}
\setlength{\textheight}{\dimexpr\paperheight-2in}
"""


def faults(tables, folder):
    """The errors, overfull boxes and missing letters in one run of pdflatex over all `tables`."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    packages = {re.match(r"% Needs (\S+)\.\n", table)[1] for table in tables}
    body = "\n".join(tables)
    text = rf"{_PREAMBLE}{''.join(packages)}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(text, "ascii")
    command = ["pdflatex", "-interaction=batchmode", "-no-shell-escape", "paper"]
    status = subprocess.run(command, cwd=folder, capture_output=True, timeout=120).returncode
    log = (folder / "paper.log").read_text(errors="replace")
    found = re.findall(r"(?m)^(?:!|Overfull|Missing character).*\n.*", log)
    return found or [f"exit status {status}"] * bool(status)


def tables_of(page, folder):
    """The LaTeX of each table of a page, as it is exported."""
    for name in page.contents().query("kind == 'table'")["name"]:
        page.export(name, folder / "table.tex")
        yield (folder / "table.tex").read_text()
