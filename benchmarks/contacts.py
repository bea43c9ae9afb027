"""The CPU time of reading a million contacts, and of playing 100 rounds of them, however long a round is.

Run from the repository root: python -m benchmarks.contacts
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from hyperprism.scenario import resolve
from ns3_scenarios.settings import Network
from ns3_scenarios.sources.contacts import ContactSource
from ns3_scenarios.traces.contacts import one

CONTACTS, DEVICES, SECONDS = 1_000_000, 500, 1e6


def main() -> None:
    rng = np.random.default_rng(0)
    device, start = rng.integers(DEVICES, size=CONTACTS), np.sort(rng.uniform(0, SECONDS, CONTACTS)).round(2)
    other, end = (device + rng.integers(1, DEVICES, CONTACTS)) % DEVICES, start + rng.integers(1, 120, CONTACTS)
    rows = {"device": device, "other": other, "start": start, "end": end.round(2)}
    with tempfile.TemporaryDirectory() as folder:
        events, table = Path(folder, "one.txt"), Path(folder, "table.csv")
        events.write_text("".join(one.lines_of(rows, DEVICES, end.max())))
        pd.DataFrame(rows).to_csv(table, index=False)
        for file in events, table:
            began = time.process_time()
            Network(contacts=str(file)).trace()
            print(f"reading {file.name}: {time.process_time() - began:.1f} s", flush=True)
        for period in 5, 10_000:
            scenario = resolve("adhoc50", {"network.contacts": table, "schedule.period": period}.items())
            began = time.process_time()
            rounds = sum(1 for _ in ContactSource(scenario, scenario.plan()).reports())
            print(f"{rounds} rounds of {period:,} s: {time.process_time() - began:.1f} s", flush=True)


if __name__ == "__main__":
    main()
