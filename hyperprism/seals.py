"""Digests that tell whether a run folder's text files, which people open and save, are still as the run wrote them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

KEY = b"metrics_sha256"


def of_settings(tree: Mapping[str, Any]) -> str:
    """Of all but `rounds`, which a resumed run may change. The order of the groups numbers the devices."""
    facts = [{**tree, "rounds": None}, list(tree.get("groups") or ())]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


class MetricsSeal:
    """Of metrics.csv from its header to a round's row. That round's `device_metrics` file carries it."""

    def __init__(self, *lines: str) -> None:
        self._digest = hashlib.sha256()
        for line in lines:
            self.add(line)

    def add(self, line: str) -> None:
        self._digest.update(f"{line}\n".encode())

    def put_on(self, rows: pa.Table) -> pa.Table:
        return rows.replace_schema_metadata({KEY: self._digest.hexdigest()})

    def fits(self, rows: pa.Table) -> bool:
        """A table without a seal fits any."""
        own = self._digest.hexdigest().encode()
        return bool((rows.schema.metadata or {}).get(KEY, own) == own)
