"""Blocks that ns-3 has simulated before, kept under the fingerprint of their scene."""

import contextlib
import functools
import hashlib
import os
import platform
import zipfile
from dataclasses import dataclass
from pathlib import Path

import bridge
import ns3_scenarios
from bridge.contract.report import Tables
from bridge.contract.wire import Packet
from bridge.support.errors import InputError
from bridge.support.files import checksum, replacing
from ns3_scenarios.bindings.installation import cache_root, version
from ns3_scenarios.engines.scene import Scene

DEFAULT_LIMIT_MB = 2000


@dataclass(frozen=True)
class Cache:
    """An entry is a zip file, whose checksums catch damage. Trouble with the cache never fails a run."""

    folder: Path
    limit: float
    """Bytes. Past it, the entries that were used longest ago go."""

    @classmethod
    def from_environment(cls) -> "Cache":
        limit = os.environ.get("HYPERPRISM_CACHE_MB") or str(DEFAULT_LIMIT_MB)
        if not limit.isdecimal():
            raise InputError(f"HYPERPRISM_CACHE_MB must be a whole number of megabytes, not {limit!r}.")
        return cls(cache_root() / "blocks", int(limit) * 1e6)

    def get(self, scene: Scene) -> Tables | None:
        file = self._file(scene)
        try:
            with zipfile.ZipFile(file) as entry:
                packet = Packet.decode([entry.read(name) for name in entry.namelist()]).expect(file.stem)
        except Exception:  # zipfile and zlib have many ways to say that a file is damaged
            return None
        with contextlib.suppress(OSError):
            os.utime(file)
        return dict(packet.tables)

    def put(self, scene: Scene, tables: Tables) -> None:
        file = self._file(scene)
        with contextlib.suppress(OSError):
            with replacing(file) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as entry:
                for index, part in enumerate(Packet(file.stem, tables=tables).encode()):
                    entry.writestr(str(index), part)
            self.shrink(self.limit)

    def entries(self) -> list[tuple[Path, os.stat_result]]:
        """The most recently used first, with drafts that a killed run left."""
        found = []
        for file in self.folder.glob("*.block"):
            with contextlib.suppress(FileNotFoundError):
                found.append((file, file.stat()))
        return sorted(found, key=lambda entry: -entry[1].st_mtime)

    def shrink(self, limit: float) -> None:
        total = 0
        for file, status in self.entries():
            total += status.st_size
            if total > limit or limit == 0:
                file.unlink(missing_ok=True)

    def _file(self, scene: Scene) -> Path:
        return self.folder / f"{hashlib.sha256((_code() + scene.fingerprint()).encode()).hexdigest()}.block"


@functools.cache
def _code() -> str:
    """What turns a scene into tables: ns-3, the platform's mathematics, and all source that the network side has."""
    roots = (Path(package.__path__[0]) for package in (bridge, ns3_scenarios))
    files = sorted(file for root in roots for file in root.rglob("*") if file.suffix in (".py", ".h", ".cc"))
    return " ".join([version(), platform.machine(), *platform.libc_ver(), *map(checksum, files)])
