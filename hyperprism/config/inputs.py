"""The users' files that a scenario names: traces, buildings, data and plug-ins."""

from collections.abc import Callable
from pathlib import Path

from bridge.support.errors import InputError
from bridge.support.files import checksum
from bridge.support.plugins import REFERENCE
from bridge.support.settings import builtin_hint
from hyperprism.config.trees import Tree
from learner.registry import DATASETS
from learner.settings import is_builtin
from ns3_scenarios.radio.propagation import names_a_file

PATHS = {
    ("mobility", "file"), ("mobility", "activity"), ("network", "contacts"), ("data", "test"), ("learning", "weights"),
}  # fmt: skip


def map_files(tree: Tree, change: Callable[[str, str], str], *, recordings: bool = False, prefix: str = "") -> Tree:
    """A copy of the settings in which each file's path is `change(setting, path)`."""
    copy = dict(tree)
    table = prefix.rstrip(".").rpartition(".")[2]
    for name, value in tree.items():
        if isinstance(value, dict) and name not in ("attributes", "arguments", "plugin", "derived"):
            copy[name] = map_files(value, change, recordings=recordings, prefix=f"{prefix}{name}.")
        elif prefix + name == "evaluation.metrics" and isinstance(value, list):
            copy[name] = [map_files({name: each}, change, prefix=f"{prefix}{n}.")[name] for n, each in enumerate(value)]
        elif not isinstance(value, str) or "\0" in value:
            continue
        elif (table, name) in PATHS or (recordings and name == "recording"):
            copy[name] = change(prefix + name, value)
        elif name in ("model", "algorithm", "dataset", "policy", "loss", "setup", "kind", "metrics") and (
            reference := REFERENCE.fullmatch(value)
        ):
            copy[name] = f"{change(prefix + name, reference['file'])}:{reference['name']}"
        elif (
            prefix == "radio." and (name == "setup_library" or (name in ("loss", "buildings") and names_a_file(value)))
        ) or (prefix + name == "data.dataset" and not is_builtin(value)):
            copy[name] = change(prefix + name, value)
    return copy


def files(tree: Tree, *, recordings: bool = False) -> dict[str, Path]:
    """The path of each file that the settings name, by the setting's dotted name."""
    found: dict[str, str] = {}
    map_files(tree, found.setdefault, recordings=recordings)
    return {setting: Path(file) for setting, file in found.items()}


def code(tree: Tree) -> list[Path]:
    """The files that a run executes."""
    named = files(tree).items()
    return [file for setting, file in named if file.name.endswith(".py") or setting == "radio.setup_library"]


def check_files(tree: Tree) -> None:
    for setting, file in files(tree).items():
        if setting == "data.dataset" and not file.exists():
            raise InputError(f"data.dataset: there is no file or folder {file}. {builtin_hint(file.name, DATASETS)}")
        may_be_folder = setting == "data.dataset" or setting.endswith("mobility.file")
        if not (file.is_file() or (may_be_folder and file.is_dir())):
            raise InputError(f"{setting}: there is no file {file}.")


def fingerprint(setting: str, name: str) -> str:
    """Identify a file by its content, so that moving it changes nothing and editing it does."""
    path = Path(name)
    try:
        return checksum(path / "scenario.toml" if setting == "network.recording" else path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def stored_names(tree: Tree) -> dict[Path, str]:
    """Where each file goes in a run folder. Different files of one name get folders of their own."""
    names: dict[Path, str] = {}
    for file in dict.fromkeys(files(tree).values()):
        taken = f"inputs/{file.name}" in names.values()
        names[file] = f"inputs/{len(names) + 1}/{file.name}" if taken else f"inputs/{file.name}"
    return names
