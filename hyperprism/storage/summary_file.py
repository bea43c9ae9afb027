"""summary.json, which is kept up to date however a run ends."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridge.support.errors import RunError
from bridge.support.files import write_text
from hyperprism.storage import provenance
from hyperprism.storage.folder import FORMAT


class SummaryFile:
    def __init__(self, folder: Path, algorithm: str | None) -> None:
        self.folder, self._started = folder, time.perf_counter()
        self.begun = any((folder / name).exists() for name in ("scenario.toml", "metrics.csv"))
        self.writable = not self.begun
        """A folder that is being resumed stays as it is until the settings have proved to be the same."""
        self.content: dict[str, Any] = {"status": "running", "rounds": 0, "algorithm": algorithm}
        self.content |= dict.fromkeys(("dataset", "final_accuracy", "max_accuracy", "mean_density"))
        self.seconds = {"start_up": 0.0, "radio": 0.0}

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def score_by(self, metrics: list[str]) -> None:
        if metrics != ["accuracy"]:
            del self.content["final_accuracy"], self.content["max_accuracy"]
            self.content |= {"metrics": metrics, f"final_{metrics[0]}": None}

    def save(self, **changes: Any) -> None:
        self.content |= changes
        if self.writable:
            seconds = {name: round(value, 3) for name, value in (self.seconds | {"total": self.elapsed()}).items()}
            whole = {"format": FORMAT, **self.content, **provenance.environment(), "wall_seconds": seconds}
            write_text(self.folder / "summary.json", json.dumps(whole, indent=2) + "\n", durable=True)

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with contextlib.suppress(OSError):
                reason = {"error": str(error)} if str(error) else {}
                self.save(status="failed" if isinstance(error, Exception) else "interrupted", **reason)
            if isinstance(error, OSError):
                advice = f"Finished rounds are in {self.folder}, and --resume goes on from them."
                raise RunError(f"{error}. {advice}") from error
            raise
