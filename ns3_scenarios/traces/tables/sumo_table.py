"""SUMO's floating car data as a table, from SUMO itself or from its xml2csv."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.support.tables import Table
from ns3_scenarios.traces.sumo import KINDS

# The titles under --output.column-header plain or auto.
PLAIN_TITLES = {"time", "id", "x", "y", "angle", "type", "speed", "pos"}


def _kinds(titles: list[str]) -> list[str]:
    return [kind for kind in KINDS if {f"{kind}_id", f"{kind}_x", f"{kind}_y"} <= set(titles)]


def _as_written(titles: list[str]) -> list[str]:
    """As SUMO spells them, before a spreadsheet's user tidies them."""
    return [title.lower().replace(" ", "_") for title in titles]


def recognises(titles: list[str]) -> bool:
    titles = _as_written(titles)
    return ("timestep_time" in titles and bool(_kinds(titles))) or set(titles) >= PLAIN_TITLES


def merge_kinds(table: Table) -> None:
    """xml2csv gives vehicles, persons and containers columns of their own. SUMO itself has one set for all of them."""
    kinds = _kinds(titles := _as_written(table.titles))
    if "timestep_time" not in titles or (len(kinds) < 2 and kinds != ["container"]):
        return
    table.require([len(titles) - 1])
    own = [title.removeprefix(f"{kinds[0]}_") for title in titles if title.startswith(f"{kinds[0]}_")]
    named = np.array([table.filled(titles.index(f"{kind}_id")) for kind in kinds])
    columns, chosen = dict(zip(titles, table.columns, strict=True)), named.argmax(0)
    merged = [pc.choose(chosen, *(columns.get(f"{kind}_{name}", "") for kind in kinds)) for name in own]
    tags = pc.if_else(named.any(0), pa.array(kinds).take(chosen), "")
    table.titles, table.columns = ["timestep_time", *own, "tag"], [columns["timestep_time"], *merged, tags]


def keys(table: Table, id_place: int) -> Any:
    """Each row's "KIND:ID". Without SUMO's optional `tag`, a person is told by having an edge but no lane."""
    titles = _as_written(table.titles)
    columns, stem = dict(zip(titles, table.columns, strict=True)), titles[id_place].removesuffix("id")
    tags, lanes, edges = (columns.get(stem + name) for name in ("tag", "lane", "edge"))
    walks = lanes and edges and pc.and_(pc.equal(lanes, ""), pc.not_equal(edges, ""))
    kinds = pc.if_else(walks, "person", "vehicle") if walks else "vehicle"
    kinds = pc.if_else(pc.is_in(tags, pa.array(KINDS)), tags, kinds) if tags else kinds
    return pc.binary_join_element_wise(kinds, table.columns[id_place], ":")
