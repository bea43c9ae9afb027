"""Ways to shorten the time that a process spends on imports."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which would spend a fifth of the import time scanning the new modules."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This moves the new objects to the oldest generation, which is seldom scanned.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def launch() -> None:
    """Run the `main` of the module that the first argument names, in a process that has no use for pandas."""
    with importing():
        import pyarrow as pa

        # Arrow tries once to import pandas, to recognise its types. If that fails, it retries only when it needs to.
        sys.meta_path.insert(0, hidden := _NoPandas())
        pa.scalar(0)
        sys.meta_path.remove(hidden)
        module = importlib.import_module(sys.argv.pop(1))
    module.main()


if __name__ == "__main__":
    launch()
