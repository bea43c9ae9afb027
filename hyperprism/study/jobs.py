"""The unit of work: one run folder, made by whichever process is free."""

import contextlib
import gc
import io
import shutil
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bridge.support.errors import InputError, RunError
from bridge.support.files import write_text
from hyperprism.config import trust
from hyperprism.config.toml_files import to_toml
from hyperprism.config.trees import Tree
from hyperprism.scenario import resolve
from hyperprism.storage import provenance
from hyperprism.storage.folder import read_summary

OTHER_CODE = "The testbed's code here is not that with which the sweep began. Sweep again, with one version everywhere."


@dataclass(frozen=True)
class StudyJob:
    folder: Path
    settings: Tree
    learn: bool
    """True for a run, and False for a delivery trace."""
    memory: int
    """The bytes that it is estimated to need."""
    code: str
    """The digest of the source that is to do it."""
    history: Path | None = None
    """The folder of the delivery trace that it replays."""
    cores: int = 1


class Executor(Protocol):
    def room(self) -> int:
        """How many jobs may be under way at once."""

    def start(self, job: StudyJob) -> None: ...

    def collect(self, seconds: float) -> list[tuple[Path, str | None]]:
        """Wait at most so long for jobs to end. Gives each one's folder, and its error if it failed."""

    def close(self) -> None:
        """Stop whatever is still under way."""


def perform(job: StudyJob) -> str | None:
    """Do the job, resuming from whatever its folder holds. Return the error message, or None if it succeeded."""
    if provenance.code_digest() != job.code:
        return OTHER_CODE
    error = _attempt(job)
    # Reference cycles hold the run's data and models, and the collector counts objects, not their bytes.
    gc.collect()
    if provenance.code_digest() != job.code:
        # Modules are loaded as they are needed, so the folder may hold the work of two versions.
        shutil.rmtree(job.folder, ignore_errors=True)
        return OTHER_CODE
    return error


def _attempt(job: StudyJob) -> str | None:
    from hyperprism.runs.runner import RunOptions, execute

    try:
        with tempfile.TemporaryDirectory(prefix="hyperprism-") as scratch, contextlib.redirect_stderr(io.StringIO()):
            file = job.folder / "scenario.toml"
            # A history resumes with its stored settings, as the run that first needed it may have been removed.
            if job.learn or not file.exists():
                write_text(file := Path(scratch, "scenario.toml"), to_toml(job.settings))
            changes = _replay(job) if job.learn else {"rounds": job.settings["rounds"]}
            options = RunOptions(job.folder, job.learn, resume=True, workers=job.cores, pictures=False)
            # The sweep has admitted all of this code, for a user whom a Ray worker does not know.
            with trust.allowing("all"):
                execute(resolve(str(file), changes.items()), str(file), options)
    except (InputError, RunError, OSError) as error:
        return str(error)
    except Exception:  # One run's crash must not end the others.
        return traceback.format_exc(limit=-3).strip()
    return None


def _replay(job: StudyJob) -> Tree:
    if job.history is None:
        return {}
    # A trace may end before the rounds that were asked for.
    rounds = min(job.settings["rounds"], read_summary(job.history)["rounds"])
    return {"rounds": rounds, "network.recording": job.history}
