"""The learner's end of the ZeroMQ link. Each request says all that is wanted, so asking again is always safe."""

import math
import secrets
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

import zmq
from zmq.utils.monitor import recv_monitor_message

from bridge.contract import validation
from bridge.contract.plan import Plan
from bridge.contract.report import Report, Roster
from bridge.contract.steps import Answer, Step
from bridge.contract.wire import Packet, WireRequest
from bridge.support.errors import InputError, RunError
from bridge.zeromq.keys import ClientKeys

POLL_SECONDS = 0.2
# The network answers within a second, if only to say that it is busy. Each further try gets twice as long.
FIRST_SILENCE = 5.0
MAX_TABLE_BYTES = 2**31
# The keys count as wrong only after this many failures in a row, as one may come from `serve` starting or ending.
MAX_FAILED_HANDSHAKES = 3
# ZMTP's signature and major version. The other side answers with its own, a minor version and its mechanism.
GREETING = b"\xff" + bytes(8) + b"\x7f\x03"


def _nothing(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Link:
    endpoint: str
    pulse: Callable[[], None] = _nothing
    """Called often while the learner waits or works. It raises if the other side is known to have died."""
    settings: dict[str, Any] | None = None
    """The network settings that the learner expects the other side to have."""
    keys: ClientKeys | None = None
    patience: float = math.inf
    """Seconds of silence after which the run fails."""


class Client:
    """Fetches the roster and the reports. It asks for the roster at once, so the radio starts while torch loads."""

    def __init__(self, link: Link, plan: Plan, say: Callable[[str], None] = _nothing) -> None:
        self._link, self._plan, self._say = link, plan, say
        self._session, self._next_report = secrets.token_hex(8), plan.first_round
        self.meanwhile: Callable[[], object] = _nothing
        """While the network makes a step, it is called for as long as it says that it found work."""
        self._context = zmq.Context()
        self._context.linger = 0
        self._connect()
        self._ask("roster", plan.first_round)

    def roster(self) -> Roster:
        self._roster = validation.checked_roster(self._answer().roster(), self._plan)
        return self._roster

    def reports(self, last_round: int) -> Iterator[Report]:
        """Yield the reports in order. The next one is requested before each is yielded, so that it is ready in time."""
        for number in range(first := self._plan.first_round, last_round + 1):
            if number == first:
                self._ask("report", number)
            report = self._answer().report(number)
            if number < last_round:
                self._ask("report", number + 1)
            yield validation.checked_report(report, self._roster, self._plan)

    def step(self, step: Step) -> Answer:
        """One step of a closed loop."""
        self._request = WireRequest(want="step", session=self._session, plan=self._plan, step=step).encode()
        self._send()
        while self.meanwhile() and not self._socket.poll(0):
            pass
        answer = self._answer().answer(step.number, self._next_report)
        if answer.report:
            validation.checked_report(answer.report, self._roster, self._plan)
            self._next_report += 1
        return answer

    def close(self) -> None:
        self._context.destroy()

    def _connect(self) -> None:
        self._socket = self._context.socket(zmq.REQ)
        self._socket.maxmsgsize, self._socket.ipv6 = MAX_TABLE_BYTES, "[" in self._link.endpoint
        if keys := self._link.keys:
            self._socket.curve_publickey, self._socket.curve_secretkey = keys.public, keys.secret
            self._socket.curve_serverkey = keys.server
        self._events = self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | _REFUSALS)
        try:
            self._socket.connect(self._link.endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"{self._link.endpoint} is no address to connect to ({error.strerror}).") from error

    def _ask(self, want: Literal["roster", "report"], number: int) -> None:
        plan = self._plan.model_copy(update={"first_round": number})
        self._request = WireRequest(want=want, session=self._session, plan=plan, settings=self._link.settings).encode()
        self._send()

    def _send(self) -> None:
        # Sending would block on a socket that the peer has refused. `_receive` replaces such a socket after a timeout.
        if self._socket.poll(0, zmq.POLLOUT):
            self._socket.send_multipart(self._request)

    def _answer(self) -> Packet:
        while (packet := Packet.decode(self._receive())).kind == "wait":
            self._link.pulse()
            self._send()
        return packet

    def _receive(self) -> list[bytes]:
        """Wait for an answer. Silence is counted in polls, so that time spent suspended does not count."""
        silence, limit, failed_handshakes = 0.0, FIRST_SILENCE, 0
        while not self._socket.poll(int(1000 * POLL_SECONDS)):
            self._link.pulse()
            silence += POLL_SECONDS
            events = self._socket_events()
            if self._link.keys and events & zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL:
                failed_handshakes = failed_handshakes + 1 if _asks_for_keys(self._link.endpoint) else 0
            if failed_handshakes == MAX_FAILED_HANDSHAKES:
                raise InputError(
                    f"{self._link.endpoint} does not accept these keys: the two halves have keys from different sets. "
                    "Give both of them folders that `hyperprism keys` made in the same DIR."
                )
            if silence >= self._link.patience:
                raise RunError(f"{self._link.endpoint} has not answered for {self._link.patience:g} s.")
            if silence >= limit and self._link.patience < math.inf:
                self._say(f"No answer from {self._link.endpoint} for {silence:.0f} s. Trying again.")
            if events or silence >= limit:
                limit *= 1 + (silence >= limit)
                self._socket.disable_monitor()
                self._events.close()
                self._socket.close()
                self._connect()
                self._send()
        return self._socket.recv_multipart()

    def _socket_events(self) -> int:
        events = 0
        while self._events.poll(0):
            events |= recv_monitor_message(self._events)["event"]
        if events & zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise InputError(f"{self._link.endpoint} refused this client: its key is not among those listed there.")
        if events & zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL:
            advice = "Was it started without --keys?" if self._link.keys else "If it has keys, give --keys."
            raise InputError(f"{self._link.endpoint} refused the handshake. {advice}")
        return events


_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL


def _asks_for_keys(endpoint: str) -> bool:
    """Whether the peer's ZMTP greeting names CURVE.

    This tells wrong keys from an SSH tunnel with no server behind it, since both cut the handshake short.
    """
    address = urlsplit(endpoint)
    try:
        with socket.create_connection((address.hostname, address.port or 0), FIRST_SILENCE) as connection:
            connection.sendall(GREETING)
            with connection.makefile("rb") as answer:
                return answer.read(17).endswith(b"CURVE")
    except OSError:
        return False
