"""Getting a process through its imports sooner."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Modules are no garbage, yet the collector would spend a fifth of the time looking through them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This puts them among the oldest objects, which are seldom looked at.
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

        # Arrow would import pandas to ask whether a value is one of its. It tries only once, unless it needs it.
        sys.meta_path.insert(0, hidden := _NoPandas())
        pa.scalar(0)
        sys.meta_path.remove(hidden)
        module = importlib.import_module(sys.argv.pop(1))
    module.main()


if __name__ == "__main__":
    launch()
