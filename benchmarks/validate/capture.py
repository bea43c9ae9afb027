"""A run's pcap files as tshark reads them, against the run's tables."""

import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.validate.check import Check
from hyperprism.analysis.results import Run

SETTINGS = (
    "devices=20", "rounds=4", "network.block_rounds=2", "schedule.period=0.8", "schedule.train_time=0.05",
    "radio.fading=nakagami", "radio.coherence_time=0",
    "mobility.mean_on=2", "mobility.mean_off=0.3", "pcap.devices=[0,1,2,3,4]",
    "pcap.rounds=[1,2,3,4]",
)  # fmt: skip


def dissect(file: Path) -> pd.DataFrame:
    """A row for each frame: its time, sender (-1 if it names none), bytes on the air, and whether it is malformed."""
    fields = ["frame.time_epoch", "wlan.sa", "frame.len", "radiotap.length", "radiotap.present.ampdu", "_ws.malformed"]
    command = ["tshark", "-n", "-r", str(file), "-T", "fields", *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = []
    for time, address, length, radiotap, aggregate, malformed in (line.split("\t") for line in lines):
        # 802.11ac and ax send each frame as an aggregate of one, whose 4-byte delimiter a capture leaves out.
        size = int(length) - int(radiotap) + 4 * (aggregate in ("1", "True"))
        rows.append((float(time), int(address.replace(":", "") or "0", 16) - 1, size, bool(malformed)))
    return pd.DataFrame(rows, columns=["time", "sender", "bytes", "malformed"])


def compare(file: Path, device: int, messages: pd.DataFrame, deliveries: pd.DataFrame) -> pd.DataFrame:
    """By sender: frames received from it, or for the device itself the bytes sent. The tables are of one round."""
    frames = dissect(file).query("not malformed")
    counted = frames["bytes"].where(frames["sender"] == device, 1).groupby(frames["sender"]).sum()
    heard = deliveries[deliveries["receiver"] == device]
    tables = heard["frames"].str.count(r"\+").groupby(heard["sender"]).sum()
    tables[device] = messages.loc[messages["sender"] == device, "bytes_on_air"].sum()
    return pd.concat({"tshark": counted, "tables": tables}, axis=1).fillna(0).assign(own=lambda t: t.index == device)


def simulated(folder: Path, *more: str) -> Run:
    command = [sys.executable, "-m", "hyperprism", "network", "adhoc50", "--no-cache", "--workers=1", f"--out={folder}"]
    done = subprocess.run([*command, *(f"--set={each}" for each in (*SETTINGS, *more))], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Run(folder)


def pcap(run: Run, device: int, number: int) -> Path:
    return run.folder / "network" / "pcap" / f"device-{device}-round-{number}.pcap"


def validate() -> list[Check]:
    files = list(itertools.product(range(5), range(1, 5)))
    with tempfile.TemporaryDirectory() as folder:
        run, again = simulated(Path(folder, "first")), simulated(Path(folder, "again"))
        deliveries, plain = run.deliveries, simulated(Path(folder, "plain"), "pcap.devices=[]").deliveries
        changed = len(pd.concat([deliveries, plain]).drop_duplicates(keep=False))
        totals = run.metrics.set_index("round").filter(regex="^(delivered|lost_)")
        uncounted = (totals.sum(axis=1) - deliveries.groupby("round").size()).abs().sum(skipna=False)
        differing = sum(pcap(run, *file).read_bytes() != pcap(again, *file).read_bytes() for file in files)
        print(totals.sum().to_string())
        checks = [
            Check(f"rows of deliveries that metrics.csv does not count once, of {len(deliveries):,}", uncounted),
            Check("rows of deliveries that pcap changes", changed),
            Check(f"pcap files that differ in a second run, of {len(files)}", differing),
        ]
        if shutil.which("tshark") is None:
            print("skipped the count of pcap files: tshark is not on the PATH")
            return checks
        counts = pd.concat(
            compare(pcap(run, device, number), device, *(t[t["round"] == number] for t in (run.messages, deliveries)))
            for device, number in files
        )
    print(counts.groupby("own").sum().rename(index={False: "frames received", True: "bytes sent"}).to_string())
    disagreed = (counts["tshark"] != counts["tables"]).sum()
    return [*checks, Check(f"counts by file and sender on which tshark disagrees, of {len(counts)}", disagreed)]
