"""The report of a study, with the tables and figures that it shows."""

import sys
from pathlib import Path
from typing import Any

from bridge.support.errors import InputError
from bridge.support.files import write_text
from hyperprism.report import downloads, page, settings, terms
from hyperprism.report.downloads import Download
from hyperprism.report.page import TextTable, readable
from hyperprism.study import answer, console, definition, figures, latex, methods, tables
from hyperprism.study.definition import cell
from hyperprism.study.results import Study

MAX_ROWS = 2_000


def publish(study: Study, file: Path) -> Path:
    """Write the study's tables and figures into its folder, and its report to `file`."""
    tables.write(study)
    table, too_wide = latex.table(study)
    write_text(study.folder / "summary.tex", table)
    drawn, flaws = figures.draw(study)
    for notice in (flaws := too_wide + methods.write(study) + flaws):
        print(f"Warning: {notice}", file=sys.stderr)
    verdict, best = answer.overall(study)
    # The measure stands next to the names, so that a phone shows them together.
    means = sorted(tables.summary(study), key=lambda column: column.name not in ("", study.measure))
    differences, targets = tables.differences(study), tables.targets(study)
    (offered,) = downloads.collect([study.folder], file)
    source = study.folder / "study.toml"
    return page.write(
        file,
        "study.html",
        title=study.name,
        verdict=verdict,
        by_setting=answer.by_setting(study),
        fixed=_fixed(source),
        tuned=(tuned := tables.tuned(study)) and _table(tuned, {}),
        notices=[*study._manifest.notices, *flaws, *console.notices(study)],
        unfinished=list(console.unfinished(study)),
        pictures=[_picture(png, offered) for png in drawn],
        summary=_table(means, dict.fromkeys(best, verdict.mark)),
        targets=targets and _table(targets, {}),
        measure=tables.measure(study).words,
        notes=tables.notes(study, means),
        differences=_table(differences, {}),
        limit=MAX_ROWS * any(len(column.cells) > MAX_ROWS for column in means + differences + targets),
        files=offered,
        terms=terms.general("ideal links"),
        source=source.read_text(encoding="utf-8", errors="replace") if source.is_file() else "",
    )


def _fixed(source: Path) -> TextTable:
    """What the study's file has under [set]."""
    try:
        fixed = definition.read(str(source)).fixed
    except InputError:
        fixed = {}
    return settings.given_table(
        {name: value if isinstance(value, list) else cell(value) for name, value in fixed.items()}
    )


def _table(columns: list[tables.Column], marks: dict[int, str]) -> TextTable:
    header, *rows = map(list, zip(*([column.heading, *column.cells[:MAX_ROWS]] for column in columns), strict=True))
    meanings = {column.heading: column.meaning for column in columns if column.meaning}
    return TextTable(header, rows, sum(not column.name for column in columns), marks=marks, meanings=meanings)


def _picture(png: Path, offered: list[Download]) -> dict[str, Any]:
    return {
        "address": downloads.data_address(png),
        "caption": png.with_suffix(".txt").read_text(encoding="utf-8").strip(),
        "pdf": next((each for each in offered if each.name == readable(f"{png.stem}.pdf")), None),
    }
