"""The two ends of the link over a real socket, with a real producer."""

import contextlib
import json
import multiprocessing
import socketserver
import subprocess
import sys
import threading
import time

import pytest
import zmq
from processes import until
from shortcuts import forked
from support import IDEAL, network, scenario

from bridge.contract.wire import Packet, WireRequest
from bridge.support.errors import InputError, RunError
from bridge.zeromq import keys, responder
from bridge.zeromq.client import Client, Link
from bridge.zeromq.report_queue import WINDOW, ReportQueue
from bridge.zeromq.responder import Responder, listening
from ns3_scenarios.runtime import producer
from ns3_scenarios.runtime.job import NetworkJob

SETTINGS = scenario(IDEAL | {"rounds": 3 * WINDOW, "devices": 3})
PLAN = SETTINGS.plan()


@pytest.fixture(scope="module")
def history():
    return network(SETTINGS)


@contextlib.contextmanager
def serving(own_keys=None):
    """The endpoint, and the feeds that were started."""
    feeds, stop, job = [], threading.Event(), NetworkJob(settings=SETTINGS.network_side(), workers=1, cache=False)

    def start(plan):
        here, there = multiprocessing.Pipe()
        with there:
            feeds.append(ReportQueue(forked(producer._produce, job, there), here, plan))
        return feeds[-1]

    def pulse():
        if stop.is_set():
            raise EOFError

    def serve():
        with contextlib.suppress(EOFError):
            Responder(start, lambda *_: None).serve(socket, pulse)

    with listening("tcp://127.0.0.1:0", own_keys) as socket:
        endpoint = socket.getsockopt_string(zmq.LAST_ENDPOINT)
        (thread := threading.Thread(target=serve)).start()
        try:
            yield endpoint, feeds
        finally:
            stop.set()
            thread.join()


@contextlib.contextmanager
def asker(endpoint, kind=zmq.REQ, correlate=False):
    """A function from frames to the first answer that is not "wait"."""

    def ask(parts):
        while True:
            socket.send_multipart(parts)
            if (packet := Packet.decode(socket.recv_multipart())).kind != "wait":
                return packet

    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        if correlate:
            socket.req_correlate = 1
        socket.connect(endpoint)
        yield ask


def request(number, session="one", want="report"):
    plan = PLAN.model_copy(update={"first_round": number})
    return Packet("request", WireRequest(want=want, session=session, plan=plan).model_dump()).encode()


def test_packets_carry_reports_and_errors_unchanged(history):
    roster, reports = history
    assert Packet.decode(Packet.of(roster).encode()).roster() == roster
    assert Packet.decode(Packet.of(reports[1]).encode()).report(2) == reports[1]
    with pytest.raises(InputError, match="line 3"):
        Packet.decode(Packet.of(InputError("line 3")).encode()).roster()


def test_protocol_2_is_read_as_protocol_1(history):
    header, *tables = Packet.of(history[1][0]).encode()
    assert json.loads(header)["protocol"] == 1
    assert (
        Packet.decode([json.dumps(json.loads(header) | {"protocol": 2}).encode(), *tables]).report(1) == history[1][0]
    )


def test_bad_packets_are_refused(history):
    header, *tables = Packet.of(history[1][0]).encode()
    newer = json.dumps(json.loads(header) | {"protocol": 3}).encode()
    for parts, message in [
        ([newer, *tables], "one speaks 1 and 2, and one 3"),
        ([b"\x80\x04pickle", *tables], "malformed"),
        ([header, *tables[:-1]], "malformed"),
        ([header, *reversed(tables)], "wrong columns"),
        ([header, tables[0][:-40], *tables[1:]], "malformed"),
    ]:
        with pytest.raises(RunError, match=message):
            Packet.decode(parts)


@pytest.mark.parametrize(
    "setting", ["mobility.file", "learning.algorithm", "schedule.policy", 'groups."a".mobility.model']
)
def test_a_roster_cannot_name_a_file_or_code(history, setting):
    body = history[0].facts.model_dump() | {"settled": {setting: "other.py:thing"}}
    with pytest.raises(RunError, match="settled"):
        Packet("roster", body, {"devices": history[0].devices}).roster()


def test_the_network_runs_only_a_bounded_number_of_reports_ahead(history):
    with serving() as (endpoint, feeds), contextlib.closing(Client(Link(endpoint), PLAN)) as client:
        assert client.roster() == history[0]
        until(feeds[0]._ahead.full)
        time.sleep(0.3)
        assert (feeds[0]._ahead.qsize(), feeds[0]._producer.is_alive()) == (WINDOW, True)
        assert list(client.reports(SETTINGS.rounds)) == history[1]
    assert len(feeds) == 1
    assert not feeds[0]._producer.is_alive()


def test_malformed_oversized_repeated_and_out_of_order_requests(history):
    header = json.loads(request(1)[0])
    bad = {
        "malformed": [b"\xff"],
        "one speaks 1 and 2, and one 7": [json.dumps(header | {"protocol": 7}).encode()],
        "'report' packet came where a 'request'": [json.dumps(header | {"kind": "report"}).encode()],
        "plan.rounds": [request(1)[0].replace(b'"rounds": 48', b'"rounds": 1000000000')],
        "path: Extra inputs": [json.dumps(header | {"body": header["body"] | {"path": "secret.py"}}).encode()],
    }
    with serving() as (endpoint, feeds):
        with zmq.Context() as context, context.socket(zmq.REQ) as socket:
            dropped = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
            socket.connect(endpoint)
            socket.send(b" " * responder.MAX_REQUEST_BYTES + request(1)[0])
            assert dropped.poll(60_000)
            context.destroy(linger=0)
        with asker(endpoint) as ask:
            for message, parts in bad.items():
                with pytest.raises(RunError, match=message):
                    ask(parts).report(1)
            assert feeds == []
            for other in (asker(endpoint, zmq.DEALER), asker(endpoint, correlate=True)):
                with other as ask_otherwise:
                    assert ask_otherwise(request(1)).report(1) == history[1][0]
            for number, started in ((1, 1), (1, 1), (2, 1), (2, 1), (47, 2), (48, 2)):
                assert (ask(request(number)).report(number), len(feeds)) == (history[1][number - 1], started)
            with pytest.raises(RunError, match="no report after round 48"):
                ask(request(49)).report(49)


def test_a_learner_too_many_waits_until_another_falls_silent(history, monkeypatch):
    monkeypatch.setattr(responder, "MAX_LEARNERS", 1)
    monkeypatch.setattr(responder, "REPLACE_SECONDS", 1.5)
    with serving() as (endpoint, feeds), asker(endpoint) as ask:
        for session in ("one", "two"):
            assert ask(request(1, session)).report(1) == history[1][0]
        assert [feed._closed for feed in feeds] == [True, False]


def test_only_listed_keys_get_anything(history, tmp_path):
    server, listed, revoked = keys.make(tmp_path / "ours", ["listed", "revoked"])
    _, stranger = keys.make(tmp_path / "theirs", ["stranger"])
    before = (server / "server.key_secret").read_bytes()
    keys.make(tmp_path / "ours", ["later"])
    assert (server / "server.key_secret").read_bytes() == before
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "ours").rglob("*")} == {0}
    (server / "clients" / "revoked.key").unlink()

    def roster(folder):
        link = Link(endpoint, keys=folder and keys.ClientKeys.read(folder), patience=60)
        with contextlib.closing(Client(link, PLAN)) as client:
            return client.roster()

    with serving(keys.ServerKeys.read(server)) as (endpoint, feeds):
        for folder, message in (
            (revoked, "not among those listed"),
            (None, "give --keys"),
            (stranger, "different sets"),
        ):
            with pytest.raises(InputError, match=message):
                roster(folder)
        assert feeds == []
        assert roster(listed) == history[0]
    with serving() as (endpoint, _), pytest.raises(InputError, match="without --keys"):
        roster(listed)
    with pytest.raises(InputError, match="takes one of the folders"):
        keys.ServerKeys.read(listed)
    (listed / "server.key").write_text('public-key = "short"')
    with pytest.raises(InputError, match="no valid CURVE key"):
        keys.ClientKeys.read(listed)


def test_a_tunnel_with_nothing_behind_it_is_not_taken_for_wrong_keys(tmp_path):
    own = keys.ClientKeys.read(keys.make(tmp_path, ["client"])[1])
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as tunnel:
        threading.Thread(target=tunnel.serve_forever, args=(0.05,), daemon=True).start()
        link = Link(f"tcp://127.0.0.1:{tunnel.server_address[1]}", keys=own, patience=1.4)
        with contextlib.closing(Client(link, PLAN)) as client, pytest.raises(RunError, match="has not answered"):
            client.roster()
        tunnel.shutdown()


def test_the_network_process_makes_tables_without_pandas_and_a_plugin_may_still_use_it(tmp_path):
    (tmp_path / "service.py").write_text(
        "import sys, numpy\n"
        "from bridge.contract.report import SCHEMAS, arrays, table\n"
        "def main():\n"
        "    rows = table(SCHEMAS['events'], {'time': numpy.array([1, numpy.nan]), 'kind': 'merge'})\n"
        "    print(rows['time'].null_count, arrays(rows)['kind'][1], 'pandas' in sys.modules, len(rows.to_pandas()))\n"
    )
    words = [sys.executable, "-m", "bridge.support.startup", "service"]
    assert subprocess.check_output(words, cwd=tmp_path, text=True) == "1 merge False 2\n"
