"""A study's summary as a LaTeX table that fits the width of the page."""

import functools
import re
import textwrap
import warnings

import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from pylatexenc.latexencode import unicode_to_latex

from hyperprism.study import tables
from hyperprism.study.results import Study
from hyperprism.study.tables import HEADING_LETTERS, WORDY, Column

POINTS_PER_INCH, GAP = 72.27, 3
# At this size it is at least as wide as Computer Modern at 8 pt, and unlike matplotlib's copy of that it has ± and ≥.
MEASURED_IN = FontProperties(family="STIXGeneral", size=9.6)
# The letters to which a name is wrapped, one after the other, until the table fits.
WRAPS = (80, 40, 28, 20)
SIGNS = str.maketrans({"±": "$\\pm$", "≥": "$\\geq$", "-": "$-$"})


def table(study: Study) -> tuple[str, list[str]]:
    """A tabular, to be put into a table with \\input, and a notice if it is too wide."""
    spec, columns = study._manifest.table, tables.summary(study)
    limit = spec.width * POINTS_PER_INCH
    # Of the usual columns, the least important give way.
    while not spec.columns and columns[-1].name != study.measure and _width(columns, WRAPS[-1]) > limit:
        columns = columns[:-1]
    wrap = next((wrap for wrap in WRAPS if _width(columns, wrap) <= limit), WRAPS[-1])
    width, kinds = _width(columns, wrap), "".join("l" if column.name in WORDY else "r" for column in columns)
    frame = pd.concat([_typeset(column, wrap) for column in columns], axis="columns")
    body, end, _ = frame.style.hide().to_latex(column_format=kinds, hrules=True).rpartition("\\end{tabular}")
    notes = _escaped(" ".join(tables.notes(study, columns)))
    lines = [
        "% Needs \\usepackage{booktabs}.",
        f"{{\\fontsize{{8}}{{9.5}}\\selectfont\\setlength{{\\tabcolsep}}{{{GAP}pt}}%",
        f"{body}\\multicolumn{{{len(columns)}}}{{p{{{max(0.85 * width, 130) - 2 * GAP:.0f}pt}}}}{{{notes}}} \\\\",
        f"{end}}}\n",
    ]
    too_wide = f"summary.tex is about {width / POINTS_PER_INCH:.1f} inches wide. Choose fewer table.columns."
    return "\n".join(lines), [too_wide] * (width > limit)


def _wrapped(column: Column, wrap: int) -> list[list[str]]:
    """The lines of the heading, and then of each cell."""
    heading = textwrap.wrap(column.heading, HEADING_LETTERS)
    if column.name in WORDY:
        return [heading, *(textwrap.wrap(cell, wrap, break_on_hyphens=False) or [""] for cell in column.cells)]
    return [heading, *([cell] for cell in column.cells)]


def _width(columns: list[Column], wrap: int) -> float:
    """In points, and rather too large than too small."""
    return sum(max(_points(line) for cell in _wrapped(each, wrap) for line in cell) + 2 * GAP for each in columns)


@functools.cache
def _points(line: str) -> float:
    # A letter that the font lacks is measured as a box.
    with warnings.catch_warnings(action="ignore"):
        return text_to_path.get_text_width_height_descent(line, MEASURED_IN, ismath=False)[0]


def _typeset(column: Column, wrap: int) -> pd.Series:
    heading, *cells = _wrapped(column, wrap)
    if column.name in WORDY:
        return pd.Series([_stacked(cell, "l", "t") for cell in cells], name=_stacked(heading, "l", "b"))
    return pd.Series([cell.translate(SIGNS) for cell in column.cells], name=_stacked(heading, "r", "b"))


def _stacked(lines: list[str], kind: str, place: str) -> str:
    inner = " \\\\ ".join(map(_escaped, lines))
    return inner if len(lines) == 1 else f"\\begin{{tabular}}[{place}]{{@{{}}{kind}@{{}}}}{inner}\\end{{tabular}}"


def _escaped(words: str) -> str:
    """Escape text for LaTeX.

    A leading bracket or star would be read as an option of the preceding line break, and a bar or two hyphens would be
    set as a dash.
    """
    escaped: str = unicode_to_latex(words, unknown_char_policy="unihex", unknown_char_warning=False)
    escaped = re.sub("-(?=-)", "-{}", escaped).replace("|", "{\\textbar}")
    return ("{}" if escaped.startswith(("[", "*")) else "") + escaped
