"""Times the trace readers on a trace and on one ten times as long, and measures their peak memory.

Run from the repository root: python -m benchmarks.traces [MEGABYTES of the long FCD file, 500 by default]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path

from ns3_scenarios.traces.reading import read_trace

DEVICES = range(200)


def place(device: int, step: int) -> tuple[float, float]:
    return 10.25 * device + 7.5 * (step % 100), 3.25 * (step % 640)


def fcd(steps: int) -> Iterator[str]:
    yield "<fcd-export>\n"
    for step in range(steps):
        yield f'    <timestep time="{step:.2f}">\n'
        for device in DEVICES:
            x, y = place(device, step)
            yield (
                f'        <vehicle id="car.{device}" x="{x:.2f}" y="{y:.2f}" angle="90.00" type="car" speed="8.17" '
                'pos="25.10" lane="A0B0_0" slope="0.00"/>\n'
            )
        yield "    </timestep>\n"
    yield "</fcd-export>\n"


def csv(steps: int) -> Iterator[str]:
    yield "id,time,x,y\n"
    for step in range(steps):
        yield from ("{},{},{},{}\n".format(device, step, *place(device, step)) for device in DEVICES)


def ns2(steps: int) -> Iterator[str]:
    yield from (f"$node_({device}) set {axis}_ 1.0\n" for device in DEVICES for axis in "XY")
    for step in range(steps):
        for device in DEVICES:
            yield '$ns_ at {} "$node_({}) setdest {} {} 8.17"\n'.format(step, device, *place(device, step))


def bonnmotion(steps: int) -> Iterator[str]:
    for device in DEVICES:
        yield " ".join("{} {} {}".format(step, *place(device, step)) for step in range(steps)) + "\n"


def one(steps: int) -> Iterator[str]:
    yield f"0 {steps - 1} 0 3000 0 3000\n"
    for step in range(steps):
        yield from ("{} {} {} {}\n".format(step, device, *place(device, step)) for device in DEVICES)


def gpx(steps: int) -> Iterator[str]:
    yield "<gpx>\n"
    for device in DEVICES:
        yield f"<trk><name>{device}</name><trkseg>\n"
        for step in range(steps):
            (x, y), moment = place(device, step), datetime.fromtimestamp(step, UTC).isoformat()
            yield f'<trkpt lat="{45 + y / 1e5:.7f}" lon="{7 + x / 1e5:.7f}"><time>{moment}</time></trkpt>\n'
        yield "</trkseg></trk>\n"
    yield "</gpx>\n"


def load(file: Path) -> tuple[float, float]:
    began = time.process_time()
    read_trace(file)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def measure(write: Callable[[int], Iterator[str]], steps: int) -> tuple[float, float, float]:
    """Megabytes, processor seconds and peak megabytes, in a process of its own so that the peak is this file's."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as child:
        file = Path(folder, "trace")
        with file.open("w") as stream:
            stream.writelines(write(steps))
        return file.stat().st_size / 1e6, *child.submit(load, file).result()


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 500.0
    fcd_steps = round(megabytes * 1e6 / 10 / sum(map(len, fcd(100))) * 100) + 1
    print("| Format | Size (MB) | Time (s) | Ten times as long (MB) | Time (s) | Ratio | Peak memory (MB) |")
    print("|---|---|---|---|---|---|---|")
    for write, steps in (fcd, fcd_steps), (csv, 500), (ns2, 500), (bonnmotion, 500), (one, 500), (gpx, 500):
        (size, short, _), (long_size, long, peak) = measure(write, steps), measure(write, 10 * steps)
        cells = f"{size:.0f} | {short:.2f} | {long_size:.0f} | {long:.2f} | {long / short:.1f} | {peak:.0f}"
        print(f"| {write.__name__} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
