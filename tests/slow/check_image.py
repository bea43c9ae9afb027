"""The image against the host. ENGINE and the Makefile's other variables come from the environment."""

import os
import subprocess
import tempfile
from pathlib import Path

from hyperprism.diagnostics.verify import verify

ROOT = Path(__file__).parents[2]


def test_the_host_repeats_a_run_of_the_image():
    with tempfile.TemporaryDirectory(dir=ROOT) as scratch:
        folder = Path(scratch).relative_to(ROOT)
        (ROOT / folder / "own.toml").write_text('extends = "adhoc50"\nrounds = 10\ndata.dataset = "mnist-5k"\n')
        variables = [f"SCENARIO={folder}/own.toml", f"ARGS=--no-cache --out {folder}/run"]
        subprocess.check_call(["make", "docker-sim", *variables], cwd=ROOT)
        assert (ROOT / folder / "run/metrics.csv").stat().st_uid == os.getuid()
        assert verify(ROOT / folder / "run").differences == []
