"""python -m benchmarks.speed [PART...], on an otherwise idle machine. All parts run by default."""

import sys
import tempfile
from pathlib import Path

from benchmarks.speed.commands import adhoc50, bursts, closed_loop, highway, length, loads, server, sizes, town
from benchmarks.speed.deep import cifar50, deep_protocol, training
from benchmarks.speed.episodes import episodes
from benchmarks.speed.on_disk import on_disk
from benchmarks.speed.sidelink import sidelink
from benchmarks.speed.steps import powers, steps

LINEAR = adhoc50, highway, sidelink, town, server, loads, closed_loop, steps, powers, length, sizes
PARTS = {part.__name__: part for part in (*LINEAR, bursts, training, cifar50, deep_protocol, on_disk, episodes)}

names = sys.argv[1:] or list(PARTS)
if not set(names) <= PARTS.keys():
    sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
print("| Work | Measured | Result |\n| --- | --- | --- |", flush=True)
with tempfile.TemporaryDirectory() as folder:
    for name in names:
        for row in PARTS[name](Path(folder)):
            print(f"| {' | '.join(row)} |", flush=True)
