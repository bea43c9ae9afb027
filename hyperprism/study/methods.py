"""A study's methods.md: that of its runs, with what was varied and how the intervals were found."""

from hyperprism.analysis.labels import setting_label, value_label
from hyperprism.analysis.results import Run
from hyperprism.report import methods
from hyperprism.report.page import counted, listed
from hyperprism.study import tables
from hyperprism.study.results import Study


def write(study: Study) -> list[str]:
    # Two seeds show which settings, such as the area for a target density, were found anew for each.
    points = [[Run(study.folder / run["folder"]) for run in point.complete[:2]] for point in study._points]
    if not (points := [runs for runs in points if runs]):
        return []
    return methods.write_files(study.folder, points, " ".join(_design(study)), study._points[0].values)


def _design(study: Study) -> list[str]:
    axes = [
        f"{setting_label(name)} ({'; '.join(value_label(name, value) for value in values)})"
        for name, values in study.varied.items()
    ]
    compared = f"We varied {listed(axes)}, and compared the {tables.measure(study).words}."
    lines = [methods.escaped(compared)] if axes else []
    lines += map(methods.escaped, tables.measure_notes(study, [study.measure], study._points))
    if tuned := [name for name in study.tuned if name not in study.varied][:-2]:
        seeds = counted(len(study._manifest.tuning_seeds), "other seed")
        chosen = f"Each combination took its best {listed(list(map(setting_label, tuned)))}"
        lines += [methods.escaped(f"{chosen} from one grid, on validation data and with {seeds}.")]
    first, precision = study._manifest.first_stage, study._manifest.precision
    if first and precision:
        measure = study._measures[study.measure]
        half_width = f"{measure.scale * precision:g} {measure.difference_unit}".strip()
        most = max(len(point.runs) for point in study._points)
        lines += [
            f"Each combination was run with {len(first)} seeds, and then with up to {most} in all, as Stein's "
            f"two-stage procedure [@stein1945] required for 95% intervals of ±{half_width}, up to a cap."
        ]
    elif len(study.seeds) > 2:
        lines += [f"Each combination was run with {len(study.seeds)} seeds, and 95% intervals are from Student's t."]
    else:
        return [*lines, f"Each combination was run with {'two seeds' if len(study.seeds) > 1 else 'one seed'}."]
    return [*lines, "Differences are paired by seed, and intervals are not corrected for the number of comparisons."]
