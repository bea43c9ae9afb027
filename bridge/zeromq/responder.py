"""The network's end of the ZeroMQ link. It does no work of its own, so that it can always answer."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import zmq

from bridge.contract.plan import Plan
from bridge.contract.wire import Packet, WireRequest
from bridge.support.errors import InputError, RunError
from bridge.zeromq.keys import ServerKeys
from bridge.zeromq.report_queue import Parts, ReportQueue

MAX_REQUEST_BYTES = 4_000_000
MAX_LEARNERS = 4
# A request whose answer is not ready after this long is answered with "wait".
HOLD_SECONDS = 1.0
# A silent learner is dropped after the first time if another needs its place, and after the second in any case.
# It loses only time, because it can ask for any round again.
REPLACE_SECONDS, DROP_SECONDS = 10.0, 600.0


@dataclass(frozen=True)
class PendingRequest:
    envelope: Parts
    request: WireRequest
    since: float


@contextlib.contextmanager
def listening(endpoint: str, keys: ServerKeys | None = None) -> Iterator["zmq.Socket[bytes]"]:
    with zmq.Context() as context, contextlib.ExitStack() as stack:
        if keys:
            # It must run before the socket is bound: without it, CURVE lets every key in.
            stack.callback(keys.start_authenticator(context))
        socket = stack.enter_context(context.socket(zmq.ROUTER))
        socket.linger, socket.maxmsgsize, socket.ipv6 = 0, MAX_REQUEST_BYTES, "[" in endpoint
        if keys:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_server = keys.public, keys.secret, True
        try:
            socket.bind(endpoint)
        except zmq.ZMQError as error:
            raise InputError(
                f"It is not possible to listen on {endpoint}: {zmq.strerror(error.errno or 0)}."
            ) from error
        yield socket


class Responder:
    """Answers learners' requests. Nothing that a request names is ever loaded or opened.

    `compare_settings` raises InputError to refuse a learner's settings.
    """

    def __init__(
        self,
        start: Callable[[Plan], ReportQueue],
        compare_settings: Callable[[Plan, dict[str, Any]], None],
        forget: bool = True,
    ) -> None:
        self._start, self._compare_settings, self._forget = start, compare_settings, forget
        self._queues: dict[str, ReportQueue] = {}
        self._held: dict[str, PendingRequest] = {}

    def serve(self, socket: "zmq.Socket[bytes]", pulse: Callable[[], None]) -> None:
        """Answer requests until `pulse` raises."""
        try:
            while True:
                pulse()
                if socket.poll(5 if self._held else 200):
                    self._take(socket, socket.recv_multipart())
                now = time.monotonic()
                for session, held in list(self._held.items()):
                    if (parts := self._answer(held.request)) or now - held.since >= HOLD_SECONDS:
                        socket.send_multipart([*self._held.pop(session).envelope, *(parts or Packet("wait").encode())])
                if self._forget:
                    self._drop(DROP_SECONDS)
        finally:
            self._drop(-1)

    def _take(self, socket: "zmq.Socket[bytes]", frames: Parts) -> None:
        # A REQ socket ends its envelope with an empty frame, and a DEALER need not.
        cut = frames.index(b"") + 1 if b"" in frames else 1
        try:
            request = WireRequest.decode(frames[cut:])
            if request.settings is not None:
                self._compare_settings(request.plan, request.settings)
            self._held[request.session] = PendingRequest(frames[:cut], request, time.monotonic())
        except (InputError, RunError) as error:
            socket.send_multipart([*frames[:cut], *Packet.of(error).encode()])

    def _answer(self, request: WireRequest) -> Parts | None:
        session = request.session
        if session in self._queues and not self._queues[session].fits(request.plan):
            self._queues.pop(session).close()
        if session not in self._queues and len(self._queues) >= MAX_LEARNERS:
            self._drop(REPLACE_SECONDS)
        if session not in self._queues and len(self._queues) < MAX_LEARNERS:
            self._queues[session] = self._start(request.plan)
        return self._queues[session].answer(request) if session in self._queues else None

    def _drop(self, silence: float) -> None:
        for session in [
            name for name, reports in self._queues.items() if time.monotonic() - reports.asked_at > silence
        ]:
            self._queues.pop(session).close()
