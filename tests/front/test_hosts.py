"""`serve` and `learn` as real processes: on loopback, and across two network namespaces."""

import contextlib
import json
import os
import re
import runpy
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
import zmq
from processes import PATIENCE, ended, family, free_address, gone, rounds_done, started, until
from support import IDEAL, IMPATIENT, SMALL, assert_same_tables, command, invoked, run, scenario
from typer.main import get_command

import hyperprism
from bridge.contract.report import DEVICES, SCHEMAS, table
from bridge.contract.wire import Packet
from bridge.zeromq.client import FIRST_SILENCE
from hyperprism import InputError, RunError, cli
from hyperprism.cli.commands import ADDRESS
from hyperprism.diagnostics.verify import verify
from hyperprism.runs import hosts
from hyperprism.runs.runner import RunOptions, execute

ROOT = Path(__file__).parents[2]
RADIO = SMALL | {"rounds": 14, "learning.local_steps": 40, "learning.algorithm": "dpsgd"}


def learn_here(out, changes, address, patience=30, resume=False):
    settings = scenario(changes)
    remote = hosts.link(settings, address, None, patience)
    return hyperprism.load(execute(settings, "adhoc50", RunOptions(out, resume=resume, remote=remote, pictures=False)))


@contextlib.contextmanager
def two_namespaces():
    """The commands that enter each, joined by a cable: 10.77.0.1 and 10.77.0.2."""
    names = [f"hyperprism-{os.getpid()}-{side}" for side in "ab"]
    try:
        try:
            for name in names:
                subprocess.run(["ip", "netns", "add", name], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("network namespaces need iproute2 and root")
        steps = [f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}"]
        for number, name in enumerate(names, 1):
            steps += [f"-n {name} address add 10.77.0.{number}/24 dev cable", f"-n {name} link set cable up"]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(f"ip netns delete {name}", shell=True, capture_output=True)


def test_across_two_namespaces_with_the_link_cut_the_tables_are_those_of_a_local_run(tmp_path):
    local = run(tmp_path / "local", RADIO)
    keys, out = tmp_path / "keys", tmp_path / "out"
    assert invoked("keys", keys, "--client", "gpu", "--client", "revoked").returncode == 0
    (keys / "server/clients/revoked.key").unlink()
    learn = "learn", "adhoc50", "--connect", "10.77.0.1", "--out", out, "--keys"
    with (
        two_namespaces() as (here, there),
        started("serve", "adhoc50", "--listen", "10.77.0.1", "--keys", keys / "server", changes=RADIO, before=here),
    ):
        with started(*learn, keys / "revoked", changes=RADIO, before=there) as refused:
            status, complaints = ended(refused)
        assert (status, "not among those listed" in complaints, out.exists()) == (2, True, False)
        with started(*learn, keys / "gpu", changes=RADIO, before=there) as learner:
            until(lambda: rounds_done(out) >= 2)
            subprocess.run([*here, "ip", "link", "set", "cable", "down"], check=True)
            time.sleep(FIRST_SILENCE + 2)
            assert rounds_done(out) < RADIO["rounds"]
            subprocess.run([*here, "ip", "link", "set", "cable", "up"], check=True)
            assert ended(learner)[0] == 0
    assert_same_tables(hyperprism.load(out), local)


def test_either_half_may_start_first_and_be_killed_and_started_again(tmp_path, tmp_path_factory):
    changes = RADIO | IDEAL
    local = run(tmp_path_factory.mktemp("near"), changes)
    address = free_address()
    serve, learn = (
        ("serve", "adhoc50", "--listen", address),
        ("learn", "adhoc50", "--connect", address, "--out", tmp_path),
    )
    with started(*learn, changes=changes) as learner:
        until((tmp_path / "summary.json").exists)
        with started(*serve, changes=changes) as first:
            until(lambda: rounds_done(tmp_path) >= 2)
            members = family(first)
        until(lambda: gone(members))
        with started(*serve, changes=changes) as second:
            until(lambda: rounds_done(tmp_path) >= 7)
            learner.kill()
            learner.wait()
            assert rounds_done(tmp_path) < RADIO["rounds"]
            with started(*learn, "--resume", changes=changes) as again:
                assert ended(again)[0] == 0
            members = family(second)
            second.send_signal(signal.SIGINT)
            assert ended(second)[0] == 0
    until(lambda: gone(members))
    made = hyperprism.load(tmp_path)
    assert_same_tables(made, local)
    assert made.summary["network_host"]["versions.ns3"] == local.summary["versions"]["ns3"]


def test_the_halves_compare_their_settings_and_files_by_content(tmp_path):
    for name, far in (("served", 30), ("same", 30), ("edited", 31)):
        (tmp_path / f"{name}.csv").write_text(f"time,id,x,y\n0,a,0,0\n99,a,200,0\n0,b,9,9\n99,b,{far},9\n")
    trace, address = (
        IDEAL | {"devices": 2, "mobility.model": "trace", "mobility.file": tmp_path / "same.csv"},
        free_address(),
    )
    # The host that serves needs neither the learner's plug-in nor its data.
    served = trace | {"mobility.file": tmp_path / "served.csv", "learning.algorithm": "absent.py:Rule"}
    with started("serve", "adhoc50", "--listen", address, changes=SMALL | served):
        for change, message in [
            ({"network.density": 0.2}, "network.density is 0.5 for `serve` and 0.2 for `learn`"),
            ({"mobility.file": tmp_path / "edited.csv"}, "mobility.file is '"),
            ({"seed": 1, "learning.algorithm": "fedavg", "server.device": 1}, "seed is 0 .* server.device is 0"),
        ]:
            with pytest.raises(InputError, match=message):
                learn_here(tmp_path / "refused", trace | change, address)
        assert not (tmp_path / "refused").exists()
        own = trace | {"learning.algorithm": "scaffold", "rounds": 3}
        assert_same_tables(learn_here(tmp_path / "far", own, address), run(tmp_path / "near", own))
        assert "Address already in use" in command("serve", "adhoc50", "--listen", address).stderr

        example = [sys.executable, "-X", "importtime", ROOT / "examples/own_learner.py", f"tcp://{address}", "15"]
        done = subprocess.run(example, capture_output=True, text=True, check=True)

        for change, message in [
            (lambda file: file.write_bytes((tmp_path / "edited.csv").read_bytes()), "mobility.file is '"),
            (Path.unlink, "served.csv cannot be read"),
        ]:
            change(tmp_path / "served.csv")
            with pytest.raises(InputError, match=message):
                learn_here(tmp_path / "refused", own, address)
    gaps = [float(gap) for gap in re.findall(r"are (\S+) apart", done.stdout)]
    assert (len(gaps), gaps[-1] < 0.05, "bridge" in done.stderr) == (15, True, False)


def test_when_a_process_below_serve_is_stopped_its_learner_is_told_and_can_resume(tmp_path):
    changes, address = IDEAL | {"rounds": 5000}, free_address()
    with (
        started("serve", "adhoc50", "--listen", address, changes=SMALL | changes, before=IMPATIENT) as server,
        ThreadPoolExecutor(1) as background,
    ):
        learning = background.submit(learn_here, tmp_path / "far", changes, address)
        until(lambda: rounds_done(tmp_path / "far") >= 2)
        producer = family(server)[-1]
        producer.suspend()
        with pytest.raises(RunError, match="makes the reports was killed by SIGKILL"):
            learning.result(PATIENCE)
        assert gone([producer])
        changes["rounds"] = rounds_done(tmp_path / "far") + 2
        resumed = learn_here(tmp_path / "far", changes, address, resume=True)
    assert_same_tables(resumed, run(tmp_path / "near", changes))


@pytest.mark.parametrize("address", ["0.0.0.0", "*:5757", "[::]:5757", "10.77.0.1:5757", "radio", "127.0.0.1.example"])
def test_beyond_loopback_keys_are_needed(address):
    with pytest.raises(InputError, match="needs --keys"):
        hosts.endpoint(address, False, "--listen")


def test_addresses():
    assert hosts.endpoint(ADDRESS, False, "") == hosts.endpoint("LocalHost", False, "") == "tcp://127.0.0.1:5757"
    assert hosts.endpoint("tcp://[::1]:9", False, "") == "tcp://[::1]:9"
    for address in ("", ":80", "host:99999", "ipc:///tmp/x", "host:port", "127.0.0.1:1;10.77.0.1:2"):
        with pytest.raises(InputError, match="must be HOST or HOST:PORT"):
            hosts.endpoint(address, True, "--connect")


def test_a_learner_that_nobody_answers_gives_up(tmp_path):
    with pytest.raises(RunError, match="has not answered for 1 s"):
        learn_here(tmp_path, IDEAL, free_address(), patience=1)


@contextlib.contextmanager
def own_simulator(meddle, each=lambda parts: parts):
    """The example, with its third report passed through `meddle`, and all its answers through `each`."""
    example, stop = runpy.run_path(str(ROOT / "examples/own_simulator.py")), threading.Event()

    def answer(request, number):
        return each(example["answer"](request | {"plan": request["plan"] | {"first_round": number}}))

    def serve():
        while not stop.is_set():
            if socket.poll(50):
                request = socket.recv_json()["body"]
                number = request["plan"]["first_round"]
                late = request["want"] == "report" and number == 3
                socket.send_multipart(meddle(lambda n, r=request: answer(r, n)) if late else answer(request, number))

    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.linger, port = 0, socket.bind_to_random_port("tcp://127.0.0.1")
        (thread := threading.Thread(target=serve)).start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            stop.set()
            thread.join()


def test_somebody_elses_simulator_takes_the_place_of_ours(tmp_path, tmp_path_factory):
    changes = {"data.partition": "iid", "learning.local_steps": 10}
    with own_simulator(lambda report: report(3)) as address:
        made = learn_here(tmp_path, changes, address)
    assert (len(made.devices), made.summary["mean_density"]) == (6, pytest.approx(0.2))
    assert (made.merges["device"] == (made.merges["sender"] + 1) % 6).all()
    assert made.summary["final_accuracy"] > 0.6
    assert made.summary["network"] == "external"
    with pytest.raises(InputError, match="only a replay of it"):
        verify(tmp_path)
    replay = {"network.kind": "replay", "network.recording": tmp_path, "devices": 6}
    assert_same_tables(run(tmp_path_factory.mktemp("replay"), changes | replay), made)


def with_presence(parts, devices, positions):
    packet = Packet.decode(parts)
    if packet.kind != "report":
        return parts
    tables = packet.tables | {
        "presence": table(SCHEMAS["presence"], {"round": packet.body["round"], "device": devices})
    }
    return Packet(
        "report", packet.body, {name: tables[name] for name in tables if positions or name != "positions"}
    ).encode()


def test_a_simulator_without_positions_says_who_is_present(tmp_path):
    changes = {"data.partition": "iid", "data.arrival": "place", "data.regions": 1}
    with own_simulator(lambda report: report(3)) as address:
        placed = learn_here(tmp_path / "placed", changes, address)
    with own_simulator(lambda report: report(3), lambda parts: with_presence(parts, range(6), False)) as address:
        made = learn_here(tmp_path / "made", changes, address)
    assert (len(made.positions), len(made.legs), made.summary["mean_speed"]) == (0, 0, None)
    assert made.metrics["present"].tolist() == [6] * 6
    for name in ("presence", "metrics", "device_metrics", "merges"):
        assert getattr(made, name).equals(getattr(placed, name)), name


def renumbered(parts):
    return [json.dumps(json.loads(parts[0]) | {"body": {"round": 3}}).encode(), *parts[1:]]


def doubled(parts):
    packet = Packet.decode(parts)
    twice = {"deliveries": pa.concat_tables([packet.tables["deliveries"]] * 2)}
    return Packet(packet.kind, packet.body, packet.tables | twice).encode()


@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (lambda report: report(2), "round 3, but got round 2"),
        (lambda report: report(4), "round 3, but got round 4"),
        (lambda report: renumbered(report(2)), "positions.round must be the report's round"),
        (lambda report: [*report(3)[:-1], report(3)[-1][:300]], "malformed"),
        (lambda report: [*report(3)[:-1], report(2)[-1]], "deliveries.round"),
        (lambda report: doubled(report(3)), "a delivery must not come twice"),
        (lambda report: with_presence(report(3), [0, 1], True), "positions must have all present devices, or none"),
        (lambda report: with_presence(report(3), [1, 1], False), "presence must be in the order of the devices"),
    ],
    ids=[
        "repeated",
        "out of order",
        "renumbered",
        "cut short",
        "mixed",
        "doubled",
        "placed but absent",
        "present twice",
    ],
)
def test_a_wrong_report_ends_the_run_and_reaches_no_table(tmp_path, meddle, message):
    with own_simulator(meddle) as address, pytest.raises(RunError, match=message):
        learn_here(tmp_path, {}, address)
    made = hyperprism.load(tmp_path)
    assert (made.summary["status"], made.metrics["round"].tolist()) == ("failed", [1, 2])


def test_the_protocols_page_has_every_table_as_it_is():
    page, short = (
        (ROOT / "docs/internals.md").read_text(),
        {"int32": "i4", "int64": "i8", "double": "f8", "string": "str"},
    )
    for name, layout in {"devices": DEVICES, **SCHEMAS}.items():
        row = re.search(rf"^\| `{name}` \| (.*) \|$", page, re.M)[1]
        assert re.findall(r"(\w+):(\w+)", row) == [
            (each.name, short.get(str(each.type), str(each.type))) for each in layout
        ]


def test_the_commands_of_the_compose_file_are_ours():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    parsed = {}
    for service in services.values():
        name, *words = shlex.split(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", service["command"]) + " ")
        parsed[name] = get_command(cli.app).commands[name].make_context(name, words).params
    assert parsed["learn"]["connect"] == parsed["serve"]["listen"].replace("0.0.0.0", "radio")
    folders = [Path(parsed[name]["keys"]) for name in ("serve", "learn")]
    assert folders == [Path(parsed["keys"]["folder"], name) for name in ("server", "client")]
