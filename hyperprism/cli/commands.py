"""The subcommands and their options. Heavy modules are imported only once the settings have passed."""

import gc
import signal
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from bridge.support.errors import InputError, RunError
from hyperprism import scenario as scenarios
from hyperprism.config import trust as trusting
from hyperprism.config.resolved import Scenario
from hyperprism.config.toml_files import check_storable, to_toml

app = typer.Typer(
    help="Decentralized learning over a simulated radio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ADDRESS = "127.0.0.1:5757"
Name = Annotated[str, typer.Argument(metavar="SCENARIO", help="A built-in name, a scenario file or a run folder.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. The value is TOML, or text.")
]
Out = Annotated[Path | None, typer.Option(help="The run folder, new or empty. By default a new one under results/.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the run in the folder, or add rounds to it.")]
Workers = Annotated[int | None, typer.Option(help="How many cores to use. By default, all.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache of simulated blocks.")]


def _grant(context: typer.Context, trust: bool) -> bool:
    context.with_resource(trusting.given(trust))
    return trust


Trust = Annotated[bool, typer.Option("--trust", callback=_grant, help="Run the code in somebody else's folder.")]


@app.command("network", help="Simulate the radio alone, without learning or a data set.")
@app.command("run", help="Simulate the radio and learn over it.")
def run(
    context: typer.Context,
    name: Name,
    changes: Changes = None,
    out: Out = None,
    resume: Resume = False,
    workers: Workers = None,
    no_cache: NoCache = False,
    trust: Trust = False,
) -> None:
    learn = context.info_name == "run"
    _run(_resolve(name, changes), name, out=out, learn=learn, resume=resume, workers=workers, cache=not no_cache)


@app.command()
def serve(
    name: Name,
    changes: Changes = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Beyond loopback it needs --keys.")] = ADDRESS,
    keys: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder `server` of `hyperprism keys`.")] = None,
    workers: Workers = None,
    no_cache: NoCache = False,
    trust: Trust = False,
) -> None:
    """Simulate the radio for `hyperprism learn` on another host, until it is interrupted."""
    scenario = scenarios.resolve(name, map(scenarios.parse_change, changes or []), network_only=True)
    from hyperprism.runs import hosts

    hosts.serve(scenario, listen, keys, workers, not no_cache)


@app.command()
def learn(
    name: Name,
    changes: Changes = None,
    connect: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where `hyperprism serve` listens.")] = ADDRESS,
    keys: Annotated[Path | None, typer.Option(metavar="DIR", help="A client's folder of `hyperprism keys`.")] = None,
    out: Out = None,
    resume: Resume = False,
    patience: Annotated[float, typer.Option(help="Seconds without an answer after which the run fails.")] = 600,
    trust: Trust = False,
) -> None:
    """Learn over the radio that `hyperprism serve` simulates on another host."""
    scenario = _resolve(name, changes)
    from hyperprism.runs import hosts

    _run(scenario, name, out=out, resume=resume, remote=hosts.link(scenario, connect, keys, patience))


@app.command("keys")
def keys_(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Keys that it already holds stay as they are.")],
    clients: Annotated[list[str] | None, typer.Option("--client", metavar="NAME", help="By default `client`.")] = None,
) -> None:
    """Make the keys with which `serve` and `learn` talk between hosts."""
    from bridge.zeromq.keys import make

    server, *others = make(folder, clients or ["client"])
    print(f"For the host that serves: {server}", *(f"For a host that learns: {each}" for each in others), sep="\n")


@app.command()
def sweep(
    name: Annotated[str, typer.Argument(metavar="STUDY", help="A built-in name or a study file.")],
    out: Annotated[Path | None, typer.Option(help="The study folder. By default results/ and its name.")] = None,
    workers: Annotated[int | None, typer.Option(help="Runs at a time. By default, one for each core.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs, and estimate the time.")] = False,
    trust: Trust = False,
) -> None:
    """Do the runs that a study still lacks, and write its tables and figures."""
    from hyperprism.study.sweep import sweep

    try:
        all_complete = sweep(name, out, workers, ray, dry_run)
    except KeyboardInterrupt:
        raise RunError("Interrupted. Finished runs are kept, and the same command goes on from them.") from None
    if not all_complete:
        raise typer.Exit(1)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="A run, several runs, or a study.")],
    out: Annotated[
        Path | None, typer.Option(help="The file. By default report.html in DIR, or here for several.")
    ] = None,
) -> None:
    """Write a report that opens in a browser without a network."""
    from hyperprism.report.command import report

    print(report(folders, out))


@app.command("list")
def list_() -> None:
    """List the built-in scenarios and studies, mobility models, algorithms and more."""
    from tabulate import tabulate

    from hyperprism.study import definition
    from learner import settings
    from learner.registry import DATASETS, METHODS, MODELS
    from ns3_scenarios.mobility.settings import NAMED
    from ns3_scenarios.radio.loss_models import LOSSES
    from ns3_scenarios.radio.standards import NAMES
    from ns3_scenarios.traces.registry import FORMATS

    for heading, builtins in {"Scenarios": scenarios.builtins(), "Studies": definition.builtins()}.items():
        print(f"{heading}:", textwrap.indent(tabulate(builtins.items(), tablefmt="plain"), "  "), sep="\n")
    choices = {
        "mobility.model": [*NAMED, "trace", "an ns-3 TypeId", "file.py:function"],
        "mobility.format": FORMATS,
        "radio.standard": NAMES,
        "radio.loss": [*LOSSES, "an ns-3 TypeId", "a table", "file.py:function"],
        "data.dataset": [*DATASETS, "file.csv", "file.parquet", "file.npz", "a folder of images", "file.py:function"],
        "learning.algorithm": [*METHODS, "file.py:Class"],
        "learning.model": [*MODELS, "file.py:Class"],
        "learning.loss": [*settings.LOSSES, "file.py:function"],
        "attack.kind": [*settings.ATTACKS, "file.py:function"],
    }
    for setting, values in choices.items():
        print(f"{setting}: {', '.join(values)}")


@app.command()
def show(name: Name, changes: Changes = None) -> None:
    """Print every setting that applies as TOML, with the range, the load, and the time and memory of a run."""
    try:
        with trusting.allowing("none"):
            scenario = _resolve(name, changes)
    except trusting.Untrusted as stored:
        check_storable(stored.settings)
        print(to_toml(stored.settings))
        print("# These settings are not checked and the load is unknown, because `show` runs no code from a folder.")
        return
    from ns3_scenarios.sources.simulated import estimate

    print(to_toml(scenario.stored()))
    for notice in scenario.notices():
        print(f"# Warning: {notice}")
    if scenario.network.source.simulated:
        load = estimate(scenario, scenario.plan())
        for line in [
            *load.describe(),
            *(f"Warning: {warning}" for warning in load.warnings(scenario, scenario.plan().closed_loop)),
        ]:
            print(f"# {line}", flush=True)
    elif scenario.network.source.traced:
        from ns3_scenarios.schedule import contact_load

        warnings = scenario.network.trace().notices + contact_load.warnings(scenario, scenario.plan())
        for line in [*contact_load.describe(scenario, scenario.plan()), *(f"Warning: {each}" for each in warnings)]:
            print(f"# {line}", flush=True)
    from hyperprism.runs.estimate import describe

    for line in describe(scenario):
        print(f"# {line}")


@app.command()
def trace(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A trace of positions or contacts, or a folder.")],
    changes: Changes = None,
    plot: Annotated[Path | None, typer.Option(metavar="PICTURE", help="Draw it in a .png or .pdf file.")] = None,
) -> None:
    """Show what is understood of a trace: its format, columns, units, devices, duration, and movement or contacts."""
    from hyperprism.cli.trace import show

    print("\n".join(show(file, list(map(scenarios.parse_change, changes or [])), plot)))


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("contacts.txt"),
) -> None:
    """Write a run's contacts as the connection events of the ONE simulator."""
    from hyperprism.cli.export import export

    print(export(folder, out))


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of signal strength by distance or position.")],
    out: Annotated[Path, typer.Option(help="The scenario to write.")] = Path("radio.toml"),
    changes: Changes = None,
    columns: Annotated[list[str] | None, typer.Option("--column", metavar="ROLE=TITLE", help="Name a column.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="TEST", help='Keep rows with, say, "band=5".')] = None,
    silent: Annotated[list[str] | None, typer.Option(metavar="CODE", help="It means that nothing was heard.")] = None,
    floor: Annotated[float | None, typer.Option(min=-170, max=0, help="The weakest dBm that could be heard.")] = None,
    offset: Annotated[float, typer.Option(min=-300, max=300, help="The dB that turn a reading into dBm.")] = 0.0,
    fixed_at: Annotated[
        tuple[float, float] | None, typer.Option(metavar="X Y", help="The end without columns, or its LON LAT.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PICTURE", help="By default a .png beside the scenario.")] = None,
) -> None:
    """Fit path loss, shadowing and sensitivity to measurements, and write them as a scenario to extend."""
    from hyperprism.cli.fit import fit
    from ns3_scenarios.radio.measured.log import LogOptions

    named = {role.strip(): title.strip() for role, _, title in (each.partition("=") for each in columns or [])}
    options = LogOptions(named, where or [], silent or [], floor, offset, fixed_at)
    print("\n".join(fit(file, options, dict(map(scenarios.parse_change, changes or [])), out, plot)))


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Remove every block.")] = False) -> None:
    """Show or clear the cache of simulated blocks."""
    from ns3_scenarios.engines.cache import Cache

    store = Cache.from_environment()
    if clear:
        store.shrink(0)
    sizes = [status.st_size for _, status in store.entries()]
    print(f"{store.folder}: {len(sizes)} blocks, {sum(sizes) / 1e6:.1f} MB of at most {store.limit / 1e6:g} MB")


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    tolerance: Annotated[float, typer.Option(help="How far the learner's numbers may be off, as in 0.001.")] = 0.0,
    partial: Annotated[bool, typer.Option("--partial", help="Pass over tables that the folder lacks.")] = False,
    stock: Annotated[bool, typer.Option("--stock", help="Repeat the radio on unmodified ns-3, which is slow.")] = False,
    workers: Workers = None,
    trust: Trust = False,
) -> None:
    """Repeat a run without the cache, and compare every table."""
    from hyperprism.diagnostics.verify import verify

    verdict = verify(folder, tolerance, partial, workers, stock)
    print("\n".join(verdict.lines))
    if verdict.differences:
        raise typer.Exit(1)


@app.command()
def check(
    algorithm: Annotated[str, typer.Argument(metavar="ALGORITHM", help="file.py:Class, or a built-in name.")],
    changes: Changes = None,
    trust: Trust = False,
) -> None:
    """Put an algorithm through the checks that every built-in one passes."""
    from hyperprism.diagnostics.checks import examine

    faults = examine(algorithm, map(scenarios.parse_change, changes or []))
    for name, fault in faults.items():
        print(f"failed  {name}: {fault}" if fault else f"ok      {name}")
    if any(faults.values()):
        raise typer.Exit(1)


@app.command()
def doctor() -> None:
    """Check the installation, and say how to mend what is wrong."""
    from hyperprism.diagnostics.doctor import examine

    failed = False
    for finding in examine():
        print(finding, flush=True)
        failed |= finding.state == "failed"
    if failed:
        raise typer.Exit(1)


def _resolve(name: str, changes: list[str] | None) -> Scenario:
    return scenarios.resolve(name, map(scenarios.parse_change, changes or []))


def _run(scenario: Scenario, name: str, **options: Any) -> None:
    from hyperprism.runs.runner import RunOptions, execute

    try:
        folder = execute(scenario, name, RunOptions(**options))
    except KeyboardInterrupt:
        raise RunError("Interrupted. Finished rounds are kept, and --resume goes on with the run's folder.") from None
    from hyperprism.analysis.results import Run
    from hyperprism.cli.result_lines import result_lines

    finished = Run(folder)
    print("\n".join(result_lines(finished)))
    if finished.summary["status"] != "complete":
        raise typer.Exit(1)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (InputError, RunError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        # Python's last collections would spend a second or two on the objects of torch and matplotlib.
        gc.freeze()
