"""Run every check, write the figures of docs/validation.md, and exit with 1 if a check fails."""

import argparse
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.validate import (
    accounting,
    capture,
    coherence,
    contention,
    engines,
    fading,
    hardware,
    highway,
    load,
    ranges,
    recovery,
    sidelink,
    timing,
)
from benchmarks.validate.check import Check

DRAWN = {
    "timing": timing.validate,
    "ranges": ranges.validate,
    "fading": fading.validate,
    "coherence": coherence.validate,
    "highway": highway.validate,
    "sidelink": sidelink.validate,
    "contention": contention.validate,
    "accounting": accounting.validate,
    "load": load.validate,
}
UNDRAWN = {"capture": capture.validate, "engines": engines.validate, "recovery": recovery.validate}
PARTS = [*DRAWN, *UNDRAWN, "hardware"]


def run(part: str, folder: Path, measurements: Path | None) -> list[Check]:
    if part == "hardware" and not measurements:
        print("Skipped, since --measurements names no folder.")
        return []
    if part in UNDRAWN:
        return UNDRAWN[part]()
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    checks = hardware.validate(figure, measurements) if part == "hardware" else DRAWN[part](figure)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"validation-{part}.png", dpi=100)
    return checks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run just these parts")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "docs" / "img", help="for the figures")
    parser.add_argument("--measurements", type=Path, help=f"a folder with {hardware.PORTO} and {hardware.ORBIT}")
    arguments = parser.parse_args()
    failed = 0
    for part in arguments.only:
        print(f"\n== {part}", flush=True)
        for check in run(part, arguments.out, arguments.measurements):
            print(check, flush=True)
            failed += not check.passed
    sys.exit(f"\nFailed checks: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
