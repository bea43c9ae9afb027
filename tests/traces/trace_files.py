"""Writes a motion in every format: a map from ids to waypoints (time, x, y) with common first and last times."""

import gzip
import io
import json
import math
import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import Geod

from bridge.support.errors import InputError
from ns3_scenarios.traces.reading import read_trace

MOTION = {
    "0": [(0, 200, 0), (10, 230, 40), (15, 230, 40), (20, 212.5, 40)],
    "1": [(0, -20.25, 100), (20, 19.75, 130)],
    "2": [(0, 5, 5), (20, 5, 5)],
}


def positions(motion, times):
    tables = [np.array(waypoints, dtype=float) for waypoints in motion.values()]
    return np.array([[np.interp(times, table[:, 0], table[:, axis]) for axis in (1, 2)] for table in tables]).mT


def paths(trace, times):
    return np.array([trajectory.position(times)[:, :2] for trajectory in trace.trajectories])


def distances(places):
    return np.linalg.norm(places[:, None] - places[None], axis=-1)


def names(trace):
    return [trajectory.name for trajectory in trace.trajectories]


def spans(trace):
    return {trajectory.name: trajectory.spans.tolist() for trajectory in trace.trajectories}


def rows(motion):
    return [(name, *waypoint) for name, waypoints in motion.items() for waypoint in waypoints]


def ns2(motion):
    lines = []
    for name, waypoints in motion.items():
        lines += [f"$node_({name}) set {axis}_ {value}" for axis, value in zip("XY", waypoints[0][1:], strict=True)]
        for (time, *here), (later, x, y) in pairwise(waypoints):
            lines.append(f'$ns_ at {time} "$node_({name}) setdest {x} {y} {math.dist(here, (x, y)) / (later - time)}"')
        lines.append(f'$ns_ at {later} "$node_({name}) setdest {x} {y} 0"')
    return "\n".join(lines) + "\n"


def bonnmotion(motion, height=""):
    return "".join(" ".join(f"{t} {x} {y}{height}" for t, x, y in waypoints) + "\n" for waypoints in motion.values())


def bonnmotion_3d(motion):
    return "#3D\n" + bonnmotion(motion, " 0.0")


def fcd(motion, place=lambda x, y: (x, y), options=""):
    times = sorted({time for _, time, _, _ in rows(motion)})
    lines = [f'<?xml version="1.0"?>\n<!-- <fcd-output value="out.xml"/> {options} -->\n<fcd-export>']
    for time, places in zip(times, positions(motion, times).swapaxes(0, 1).tolist(), strict=True):
        lines.append(f'<timestep time="{time + 300}">')
        for name, (x, y) in zip(motion, places, strict=True):
            lines.append('<vehicle id="{}" x="{}" y="{}"/>'.format(name, *place(x, y)))
        lines.append("</timestep>")
    return "\n".join(lines) + "\n</fcd-export>\n"


def on_globe(x, y):
    return Geod(ellps="WGS84").fwd(7.1, 50.7, math.degrees(math.atan2(x, y)), math.hypot(x, y))[:2]


def fcd_degrees(motion):
    return fcd(motion, on_globe, '<fcd-output.geo value="true"/>')


def csv(motion):
    return "id,time,x,y\n" + "".join(f"{name},{time},{x},{y}\n" for name, time, x, y in rows(motion))


def csv_dates(motion):
    eve = datetime(2025, 12, 31, 23, 59, 50, tzinfo=UTC)
    lines = [f"{x},{y},{(eve + timedelta(seconds=time)).isoformat()},{name}\n" for name, time, x, y in rows(motion)]
    return "x,y,timestamp,device\n" + "".join(lines)


def csv_degrees(motion):
    lines = ["{},{},{},{}\n".format(name, time + 1.7e9, *on_globe(x, y)) for name, time, x, y in rows(motion)]
    return "id,time,lon,lat\n" + "".join(lines)


def in_time_order(motion):
    return sorted(rows(motion), key=lambda row: row[1])


def one(motion):
    """With bounds that begin at (-3000, -3000), which the reader moves to (0, 0)."""
    lines = [f"{time} {name} {x - 3000} {y - 3000}\n" for name, time, x, y in in_time_order(motion)]
    return f"0 {in_time_order(motion)[-1][1]} -3000 0 -3000 0\n" + "".join(lines)


def one_paths(motion):
    lines = [f"{name} " + " ".join(f"{t},{x},{y}" for t, x, y in own) + "\n" for name, own in motion.items()]
    return f"{len(motion) - 1} 0 {in_time_order(motion)[-1][1]} 0 3000 0 3000\n" + "".join(lines)


def stamp(time):
    return datetime(2025, 12, 31, 23, 59, 50, tzinfo=UTC) + timedelta(seconds=time)


def gpx(motion, altitude=None):
    lines = ['<?xml version="1.0"?>', '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">']
    for name, waypoints in motion.items():
        lines.append(f"<trk><name>{name}</name><trkseg>")
        for time, x, y in waypoints:
            inner = ("" if altitude is None else f"<ele>{altitude}</ele>") + f"<time>{stamp(time).isoformat()}</time>"
            lines.append('<trkpt lon="{}" lat="{}">{}</trkpt>'.format(*on_globe(x, y), inner))
        lines.append("</trkseg></trk>")
    return "\n".join(lines) + "\n</gpx>\n"


def plt(waypoints):
    lines = ["Geolife trajectory", "WGS 84", "Altitude is in Feet", "Reserved 3", "0,2,255,My Track,0,0,2,8421376", "0"]
    for time, x, y in waypoints:
        (east, north), days = on_globe(x, y), stamp(time).timestamp() / 86400 + 25569
        lines.append(f"{north},{east},0,-777,{days:.10f},{stamp(time):%Y-%m-%d,%H:%M:%S.%f}")
    return "\n".join(lines) + "\n"


def parquet(columns):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream)
    return stream.getvalue()


def geoparquet(columns, shapes, encoding="WKB", **about):
    geometry = pa.array(shapely.to_wkb(shapes)) if encoding == "WKB" else shapes
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": {"encoding": encoding, **about}}}
    return parquet(pa.table(columns | {"geometry": geometry}, metadata={"geo": json.dumps(geo)}))


def folder_of(folder, contents):
    shutil.rmtree(folder := folder / "traces", ignore_errors=True)
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


IN_METRES = {ns2: "ns2", bonnmotion: "bonnmotion", bonnmotion_3d: "bonnmotion-3d", fcd: "fcd", csv: "csv"}
IN_METRES |= {csv_dates: "csv", one: "one", one_paths: "one-paths"}
IN_DEGREES = {fcd_degrees: "fcd", csv_degrees: "csv", gpx: "gpx"}


def load(folder, content, *, packed=False, **settings):
    """The file's name says nothing of its format."""
    data = content.encode() if isinstance(content, str) else content
    (folder / "trace").write_bytes(gzip.compress(data) if packed else data)
    return read_trace(folder / "trace", **settings)


def refusal(folder, content, **settings):
    with pytest.raises(InputError) as caught:
        load(folder, content, **settings)
    return str(caught.value).removeprefix(str(folder) + "/")
