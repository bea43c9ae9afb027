"""Jobs as Ray tasks. No disk is shared: a task gets what it reads as zip files, and returns its run folder as one."""

import contextlib
import dataclasses
import glob
import io
import logging
import os
import shutil
import socket
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from bridge.support import plugins
from bridge.support.errors import InputError, RunError
from hyperprism.config import inputs
from hyperprism.study.jobs import StudyJob, perform
from learner.data import downloads
from learner.registry import DATASETS

RETRIES = 3
CONNECT_SECONDS = 5


class RayExecutor:
    def __init__(self, address: str, limit: int | None) -> None:
        _check(address)
        self._limit = limit
        self._tasks: dict[Any, StudyJob] = {}
        self._archives: dict[Path, Any] = {}
        self._data: dict[str | None, Any] = {}
        try:
            # Ray puts the working folder on the workers' import path, where a user's learner.py would hide ours.
            with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
            raise RunError(f"Ray at {address} cannot be used: {error}") from error
        if not ray.cluster_resources().get("CPU"):
            print(f"Warning: Ray at {address} has no worker yet. The runs wait until one joins.", file=sys.stderr)
        # Ray tries a task again when its worker or node is lost, and not when it raises.
        self._remote: Any = ray.remote(num_cpus=1, max_retries=RETRIES)(_perform_on_worker)

    def room(self) -> int:
        """Twice the cores, so that no core waits for a task and an autoscaler can see the demand."""
        return self._limit or 2 * int(ray.cluster_resources().get("CPU", 0)) + 1

    def start(self, job: StudyJob) -> None:
        needed = [*inputs.files(job.settings, recordings=True).values(), *filter(None, [job.history])]
        dataset = job.settings["data"]["dataset"] if job.learn else None
        try:
            for path in set(needed) - self._archives.keys():
                self._archives[path] = ray.put(pack(path))
            if dataset in DATASETS and DATASETS[dataset].files and dataset not in self._data:
                self._data[dataset] = ray.put(_zipped(downloads.data_root(), downloads.files(dataset)))
            begun = pack(job.folder) if job.folder.exists() else None
        except OSError as error:
            raise RunError(f"{error.filename} cannot be sent to the cluster: {error.strerror}.") from error
        archives = {path: self._archives[path] for path in needed}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        asked = demands(job, nodes)
        if nodes and not any(all(node.get(name, 0) >= need for name, need in asked.items()) for node in nodes):
            wanted = f"{job.memory / 1e9:.1f} GB" + " and a GPU" * bool(asked["GPU"])
            print(f"Warning: {job.folder.name} needs {wanted}, and waits for a worker that has that.", file=sys.stderr)
        remote = self._remote.options(memory=asked["memory"], num_gpus=asked["GPU"])
        self._tasks[remote.remote(job, archives, self._data.get(dataset), begun)] = job

    def collect(self, seconds: float) -> list[tuple[Path, str | None]]:
        ready, _ = ray.wait(list(self._tasks), timeout=seconds)
        return [self._receive(task) for task in ready]

    def close(self) -> None:
        ray.shutdown()

    def _receive(self, task: Any) -> tuple[Path, str | None]:
        job = self._tasks.pop(task)
        if job.history and all(other.history != job.history for other in self._tasks.values()):
            del self._archives[job.history]
        try:
            error, zipped = ray.get(task)
        except ray.exceptions.RayError as lost:
            return job.folder, f"Ray gave it up: {str(lost).strip().splitlines()[-1]}"
        if zipped:
            draft, old = (job.folder.with_name(f".{state}.{job.folder.name}") for state in ("new", "old"))
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)
            arrived = unpack(zipped, draft) / job.folder.name
            if job.folder.exists():
                job.folder.rename(old)
            arrived.rename(job.folder)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)
        return job.folder, error


def demands(job: StudyJob, nodes: list[dict[str, float]]) -> dict[str, int]:
    """The memory and GPUs that a job needs, under Ray's names. `nodes` has each worker's resources."""
    backend = job.settings["learning"]["backend"] if job.learn else "cpu"
    gpu = any(node.get("GPU") for node in nodes) if backend == "auto" else backend != "cpu"
    return {"memory": job.memory, "GPU": int(gpu)}


def pack(path: Path) -> bytes:
    """Zip a file or a folder, under its own name, with what a data function in it returned."""
    returned = [
        each for each in path.parent.glob(glob.escape(plugins.beside(path, "").name) + "*") if not each.is_symlink()
    ]
    return _zipped(path.parent, [path, *path.rglob("*"), *returned])


def _zipped(root: Path, files: list[Path]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))
    return content.getvalue()


def unpack(zipped: bytes, folder: Path) -> Path:
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        archive.extractall(folder)
    return folder


def _perform_on_worker(
    job: StudyJob, archives: Mapping[Path, Any], data: bytes | None, begun: bytes | None
) -> tuple[str | None, bytes | None]:
    """Do a job on a Ray worker. The paths in `job` belong to the sweep's machine, and are replaced by local ones."""
    with tempfile.TemporaryDirectory(prefix="hyperprism-") as name:
        scratch = Path(name)
        here = {
            path: unpack(ray.get(zipped), scratch / str(number)) / path.name
            for number, (path, zipped) in enumerate(archives.items())
        }
        for zipped, place in ((data, "data"), (begun, "out")):
            if zipped:
                unpack(zipped, scratch / place)
        moved = dataclasses.replace(
            job,
            folder=scratch / "out" / job.folder.name,
            settings=inputs.map_files(job.settings, lambda _, file: str(here[Path(file)]), recordings=True),
            history=job.history and here[job.history],
        )
        # The worker process belongs to this sweep alone, and each task sets this anew.
        os.environ["HYPERPRISM_DATA"] = str(scratch / "data")
        error = perform(moved)
        return error, pack(moved.folder) if moved.folder.exists() else None


def _check(address: str) -> None:
    """Fail at once if no head answers, where Ray itself would keep trying for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port and parts.scheme in ("", "ray")):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(f"--ray must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}.") from None
    except OSError as error:
        advice = "Start one with: ray get-auth-token --generate && ray start --head"
        raise InputError(f"No Ray head answers at {address} ({error}). {advice}") from error
