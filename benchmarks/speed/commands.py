"""Whole commands, start-up included: ours against a plain C++ program, and against itself at other sizes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import hyperprism
from hyperprism import scenario
from hyperprism.analysis.results import Run
from ns3_scenarios.bindings import compiler
from ns3_scenarios.bindings.installation import installation
from ns3_scenarios.sources.simulated import estimate

HIGHWAY = ("devices=200", "mobility.model=highway", "mobility.area=[2000,16]", "mobility.speed=[20,30]")
Row = tuple[str, str, str]
"""What was measured, the figures, and their ratio."""


@dataclass(frozen=True)
class Timed:
    run: Run
    seconds: float
    megabytes: float
    cpu_seconds: float
    """Of all its processes. Other work on the machine changes them far less than it changes `seconds`."""


def ours(
    folder: Path, verb: str, *changes: str, cache: Path | None = None, workers: int = 2, name: str = "adhoc50"
) -> Timed:
    """With a new, empty cache of blocks unless one is given. Our C++ is compiled already, as the other program is."""
    compiler.prepare()
    out = Path(tempfile.mkdtemp(dir=folder))
    words = [str(Path(sys.executable).with_name("hyperprism")), verb, name, "--out", str(out)]
    words += [word for change in changes for word in ("--set", change)]
    words += ["--workers", str(workers)]
    environment = os.environ | {"HYPERPRISM_CACHE": str(cache or tempfile.mkdtemp(dir=folder))}
    environment["HYPERPRISM_BUILD"] = str(compiler.libraries().parent)
    started, peak, used = time.perf_counter(), 0.0, dict[int, float]()
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                usage = list(_usage(process.pid))
                peak = max(peak, sum(megabytes for _, megabytes, _ in usage))
                used |= {member: seconds for member, _, seconds in usage}
                process.wait(0.5)
    if process.returncode:
        sys.exit(f"This failed: {' '.join(words)}")
    seconds = time.perf_counter() - started
    return Timed(hyperprism.load(out), seconds, peak, sum(used.values()))


def plain(folder: Path, run: Run) -> float:
    """Seconds that the C++ program takes for the run's paths and sending times. It must measure the same density."""
    program, root = folder / "plain", installation()
    if not program.exists():
        modules = ("wifi", "mobility", "propagation", "network", "core")
        libraries = [next(root.glob(f"lib*/libns3*[0-9]-{module}.so")) for module in modules]
        flags = ["-O2", "-std=c++20", f"-I{root}/include", f"-Wl,-rpath,{libraries[0].parent}"]
        subprocess.run(["g++", *flags, Path(__file__).with_name("plain.cc"), *libraries, "-o", program], check=True)
    last = run.positions[run.positions["round"] == len(run.metrics)]
    lines = [f"{len(run.devices)} {last['time'].max() + run.settings['schedule']['lifetime']}"]
    lines += [str(run.messages["bytes"][0])]
    lines += [
        f"w {row.device} {row.time!r} {row.x!r} {row.y!r}" for rows in (run.legs, last) for row in rows.itertuples()
    ]
    lines += [f"m {row.sender} {row.sent_at!r}" for row in run.messages.itertuples()]
    started = time.perf_counter()
    theirs = float(subprocess.run([program], input="\n".join(lines), stdout=subprocess.PIPE, text=True).stdout)
    seconds = time.perf_counter() - started
    density = run.metrics["delivered"].sum() / run.messages["others"].sum()
    print(f"density: {density:.4f}, and {theirs:.4f} in C++", file=sys.stderr)
    if abs(theirs / density - 1) > 0.01:
        sys.exit("The two programs do not measure the same density.")
    return seconds


def adhoc50(folder: Path) -> Iterator[Row]:
    radio = ours(folder, "network")
    reference = plain(folder, radio.run)
    cold, cached = (ours(folder, "run", cache=folder / "cache") for _ in range(2))
    data = cold.run.summary["dataset"]
    for name, timed in {"network, cold": radio, f"run on {data}, cold": cold, f"run on {data}, cached": cached}.items():
        print(name, timed.run.summary["wall_seconds"], file=sys.stderr)
        figures = f"{timed.seconds:.1f} s and {timed.megabytes:.0f} MB; C++ {reference:.1f} s"
        yield f"adhoc50 {name}", figures, f"{timed.seconds / reference:.2f} of the time"
    short, long = (ours(folder, "network", f"rounds={rounds}", workers=1) for rounds in (100, 500))
    further, theirs = (long.seconds - short.seconds) / 400, reference / 100
    figures = f"{1000 * further:.1f} ms; C++ {1000 * theirs:.0f} ms"
    yield "each further round of the network, on one worker", figures, f"{further / theirs:.3f} of the time"


def bursts(folder: Path) -> Iterator[Row]:
    """The radio of cifar50, whose messages have 120 frames."""
    short, long = (ours(folder, "network", f"rounds={rounds}", workers=1, name="cifar50") for rounds in (10, 80))
    further, theirs = (long.seconds - short.seconds) / 70, plain(folder, short.run) / 10
    figures = f"{1000 * further:.0f} ms; C++ {1000 * theirs:.0f} ms"
    yield "each further round of cifar50's network, on one worker", figures, f"{further / theirs:.3f} of the time"


def highway(folder: Path) -> Iterator[Row]:
    radio = ours(folder, "network", *HIGHWAY)
    reference = plain(folder, radio.run)
    figures = f"{radio.seconds:.1f} s; C++ {reference:.1f} s"
    yield "200 vehicles on 2 km, 100 rounds", figures, f"{radio.seconds / reference:.3f} of the time"


def engines(folder: Path, name: str, rounds: int, *changes: str) -> Row:
    """The radio's own seconds on each engine, for a whole block. Both must give the same deliveries."""
    changes = *changes, f"rounds={rounds}", f"network.block_rounds={rounds}"
    parked, stock = (ours(folder, "network", *changes, f"network.engine={each}").run for each in ("parked", "stock"))
    if not parked.deliveries.equals(stock.deliveries):
        sys.exit(f"The engines differ with {changes}.")
    fast, slow = (1000 * run.summary["wall_seconds"]["radio"] / rounds for run in (parked, stock))
    return name, f"{fast:.1f} ms a round; stock {slow:.1f} ms", f"{fast / slow:.2f} of the time"


def town(folder: Path) -> Iterator[Row]:
    """HYPERPRISM_TOWN may name a scenario with buildings. By default 200 cars drive among 729 blocks."""
    name = os.environ.get("HYPERPRISM_TOWN", "city")
    changes = ("devices=200", "mobility.area=2700") if name == "city" else ()
    built, bare = (ours(folder, "network", *changes, *more, name=name) for more in ((), ("radio.buildings=none",)))
    seconds = [timed.run.summary["wall_seconds"]["radio"] for timed in (built, bare)]
    what = f"{len(built.run.devices)} vehicles among {built.run.buildings['building'].nunique()} buildings"
    figures = "{:.1f} s; without buildings {:.1f} s".format(*seconds)
    yield f"the radio of {what}", figures, f"{seconds[0] / seconds[1]:.2f} times as long"
    whole = ours(folder, "run", *changes, name=name)
    share = whole.seconds / whole.run.metrics["time"].iloc[-1]
    yield f"a run of {what}", f"{whole.seconds:.1f} s", f"{share:.2f} of the simulated time"


def server(folder: Path) -> Iterator[Row]:
    yield engines(folder, "the radio of fedavg", 20, "learning.algorithm=fedavg")


def loads(folder: Path) -> Iterator[Row]:
    """adhoc50 with ever shorter periods, and then with ever fewer radios that listen to a full channel."""
    for devices, period in ((50, 5), (50, 1), (50, 0.3), (50, 0.1), (10, 0.02), (2, 0.01)):
        changes = {"devices": devices, "schedule.period": period, "schedule.lifetime": 0.9 * period}
        changes |= {"schedule.train_time": 0, "mobility.area": 120 if devices == 50 else 20}
        settings = scenario.resolve("adhoc50", changes.items())
        name = f"{devices} devices, offered load {estimate(settings, settings.plan()).load:.0%}"
        yield engines(folder, name, max(20, round(5 / period)), *(f"{key}={value}" for key, value in changes.items()))


def closed_loop(folder: Path) -> Iterator[Row]:
    protocols = Path(__file__).with_name("protocols.py")
    algorithm, protocol = (
        ours(folder, "run", f"learning.algorithm={name}") for name in ("dpsgd", f"{protocols}:Timetabled")
    )
    figures = f"{protocol.seconds:.1f} s; dpsgd {algorithm.seconds:.1f} s"
    yield "D-PSGD as a protocol", figures, f"{protocol.seconds / algorithm.seconds:.2f} times as long"
    figures = f"{protocol.cpu_seconds:.1f} s; dpsgd {algorithm.cpu_seconds:.1f} s"
    yield "the same in CPU time", figures, f"{protocol.cpu_seconds / algorithm.cpu_seconds:.2f} times as much"
    beacons = ours(folder, "run", f"learning.algorithm={protocols}:Beacons", "rounds=12")
    figures = f"{beacons.seconds:.1f} s for {len(beacons.run.messages):,} beacons in 60 s"
    yield "beacons at 10 Hz from 50 devices", figures, f"{beacons.seconds / 60:.2f} of the simulated time"


def length(folder: Path) -> Iterator[Row]:
    short, long = (ours(folder, "run", "devices=20", f"rounds={rounds}") for rounds in (100, 1000))
    figures = "; ".join(f"{timed.seconds:.1f} s and {timed.megabytes:.0f} MB" for timed in (long, short))
    ratios = f"{long.seconds / short.seconds:.1f} times the time, {long.megabytes / short.megabytes:.2f} the memory"
    yield "1,000 rounds against 100, with 20 devices", figures, ratios


def sizes(folder: Path) -> Iterator[Row]:
    """Twenty rounds with learning, at adhoc50's devices per square metre."""
    for devices in (50, 100, 200, 500, 1000, 2000):
        changes = f"devices={devices}", f"mobility.area={120 * (devices / 50) ** 0.5:.0f}"
        timed = ours(folder, "run", *changes, "rounds=20")
        seconds, simulated = timed.run.summary["wall_seconds"], timed.run.metrics["time"].iloc[-1]
        radio, learner = seconds["radio"] / 20, (seconds["training"] + seconds["scoring"]) / 20
        figures = (
            f"{timed.seconds:.1f} s and {timed.megabytes:.0f} MB; a round: radio {radio:.2f} s, learner {learner:.2f} s"
        )
        yield f"{devices} devices", figures, f"{timed.seconds / simulated:.2f} of the simulated time"


def _usage(process: int) -> Iterator[tuple[int, float, float]]:
    """The process and each of its descendants, with its megabytes and its CPU seconds. Shared pages count once."""
    try:
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    except OSError:
        return
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6
    yield process, own, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    for child in children:
        yield from _usage(int(child))
