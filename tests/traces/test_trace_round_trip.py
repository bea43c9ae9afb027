"""One set of paths in every format, with columns shuffled, renamed and added: the same paths, or a refusal."""

import random
from collections import Counter

import numpy as np
import trace_files as files
from trace_files import distances, folder_of, load, names, paths, positions

from bridge.support.errors import InputError
from ns3_scenarios.traces.reading import read_trace
from ns3_scenarios.traces.registry import FORMATS

SEEDS = 10
TITLES = {
    "id": ["id", "Node ID", "taxi", "PersID", "trajectory_id", "wer"],
    "time": ["time", "T", "timestamp", "tracked_at", "frame", "zeit"],
    "x": ["x", "X (m)", "pos_x", "easting", "ost"],
    "y": ["y", "Y (m)", "pos_y", "northing", "nord"],
    "lon": ["lon", "Longitude", "lng", "laenge"],
    "lat": ["lat", "Latitude", "breite"],
}
# Each by the row's number.
EXTRAS = {
    "": lambda row: row,
    "id": lambda row: row + 1,
    "fid": lambda row: 1000 + row,
    "lane_id": lambda row: row % 2,
    "sensor_id": lambda row: 7,
    "speed": lambda row: 1.5 * (row % 5),
    "accuracy": lambda row: 5,
    "note": lambda row: "ok",
}


def walks(rng):
    """Devices that are far apart, and sampled at the same times or at their own."""
    end, shared = rng.randint(20, 40), rng.random() < 0.5
    motion = {}
    for device in range(rng.randint(1, 4)):
        times = range(end + 1) if shared else [0, *sorted(rng.sample(range(1, end), 8)), end]
        x, y, east, north = 300 * device + 200, rng.randint(0, 500), rng.uniform(-3, 3), rng.uniform(1, 3)
        motion[str(device)] = [(t, round(x + east * t + rng.random(), 2), round(y + north * t, 2)) for t in times]
    return motion


def table(rng, motion, with_id):
    """Titles, rows, and the settings that say what they are."""
    degrees, unit = rng.random() < 0.5, rng.choice([None, 1, 1, 1e-3, 1e-6])
    roles = ["id"] * with_id + ["time", *(("lon", "lat") if degrees else ("x", "y"))]
    titles = {role: rng.choice(TITLES[role]) for role in roles}
    titles |= {name + "+": name for name in rng.sample(list(EXTRAS), rng.randint(0, 3)) if name not in titles.values()}
    order = rng.sample(list(titles), len(titles))

    def rows(part):
        for number, (name, time, x, y) in enumerate(files.in_time_order(part)):
            when = round(time / unit) if unit else files.stamp(time).isoformat()
            cells = dict(
                zip(roles[::-1], [*(files.on_globe(x, y) if degrees else (x, y))[::-1], when, name], strict=False)
            )
            yield [cells[key] if key in cells else EXTRAS[key[:-1]](number) for key in order]

    columns = {"id": ""} | {role: order.index(role) + 1 for role in roles}
    return [titles[key] for key in order], rows, {"columns": columns, "time_unit": unit}


def as_text(rng, titles):
    separator, header = rng.choice(",;\t"), [titles] * (rng.random() < 0.8)
    return lambda rows: "".join(separator.join(map(str, row)) + "\n" for row in [*header, *rows])


def as_parquet(rng, titles):
    return lambda rows: files.parquet(dict(zip(titles, map(list, zip(*rows, strict=True)), strict=True)))


def readers(rng, motion, folder):
    """For each form, a function that reads it, and the settings with which it must succeed."""
    for write, format in (files.IN_METRES | files.IN_DEGREES).items():
        yield lambda write=write, **settings: load(folder, write(motion), **settings), {"format": format}
    for contents in (
        {f"{name}/Trajectory/1.plt": files.plt(own) for name, own in motion.items()},
        {f"{name}.gpx": files.gpx({"Morning": own}, 520) for name, own in motion.items()},
    ):
        yield lambda contents=contents: read_trace(folder_of(folder, contents)), {}
    for encoder in (as_text, as_text, as_text, as_parquet):
        titles, rows, settings = table(rng, motion, with_id=True)
        content = encoder(rng, titles)(rows(motion))
        yield lambda content=content, **settings: load(folder, content, **settings), settings
    for encoder in (as_text, as_parquet):
        titles, rows, settings = table(rng, motion, with_id=False)
        encode = encoder(rng, titles)
        contents = {f"{name}.dat": encode(rows({name: own})) for name, own in motion.items()}
        yield lambda contents=contents, **settings: read_trace(folder_of(folder, contents), **settings), settings


def assert_same_paths(trace, motion, case):
    end = motion["0"][-1][0]
    times = np.linspace(0, end, 23)
    assert (len(trace.trajectories), trace.duration) == (len(motion), end), case
    assert len(motion) == 1 or names(trace) == list(motion), case
    assert all(path.present(0, end) for path in trace.trajectories), case
    read, written = (each.reshape(-1, 2) for each in (paths(trace, times), positions(motion, times)))
    if trace.coordinates == "degrees":
        read, written = distances(read), distances(written)
    np.testing.assert_allclose(read, written, atol=0.01, err_msg=str(case))


def test_the_same_paths_come_back_or_a_refusal(tmp_path):
    outcomes = Counter()
    for seed in range(SEEDS):
        rng = random.Random(seed)
        motion = walks(rng)
        for form, (read, settings) in enumerate(readers(rng, motion, tmp_path)):
            assert_same_paths(read(**settings), motion, (seed, form, settings))
            try:
                trace = read()
            except InputError:
                outcomes["refused"] += 1
            else:
                assert_same_paths(trace, motion, (seed, form, trace.source.columns))
                outcomes[trace.format] += 1
    assert outcomes.keys() == {*FORMATS, "refused"}
