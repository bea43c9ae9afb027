"""The network process of an environment. It loads ns-3 once, and plays one closed loop after another in itself.

Its learner starts an episode by asking for the roster under a new session's name, with the seed as the one setting.
"""

import gc
import shutil
import signal
import sys

from bridge.contract.wire import Packet, WireRequest
from bridge.support.errors import InputError, RunError
from bridge.support.processes import die_with
from bridge.zeromq.responder import listening
from ns3_scenarios.runtime.job import NetworkJob
from ns3_scenarios.runtime.producer import open_source
from ns3_scenarios.sources.channel import Channel
from ns3_scenarios.sources.closed_loop import ClosedLoop


class Episodes:
    def __init__(self, job: NetworkJob) -> None:
        self._job = job
        self._loop: ClosedLoop | None = None

    def answer(self, request: WireRequest) -> Packet:
        if request.step and self._loop:
            return Packet.of(self._loop.step(request.step))
        # ns-3 has one simulator, so the last episode's objects must be gone before the next one's are made.
        self._loop = None
        gc.collect(1)
        settings = self._job.settings.model_copy(update={"seed": (request.settings or {})["seed"]})
        source = open_source(self._job.model_copy(update={"settings": settings}), request.plan)
        assert isinstance(source, Channel)
        self._loop = ClosedLoop(source)
        return Packet.of(source.roster)


def main() -> None:
    parent, scratch, endpoint = sys.argv[1:]
    episodes, asked, answer = Episodes(NetworkJob.model_validate_json(sys.stdin.read())), b"", list[bytes]()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        die_with(int(parent), signal.SIGTERM)
        with listening(endpoint) as socket:
            while True:
                *envelope, request = socket.recv_multipart()
                # A learner that has waited for long asks again, and nothing may be done twice.
                if request != asked:
                    try:
                        asked, answer = request, episodes.answer(WireRequest.decode([request])).encode()
                    except (InputError, RunError) as error:
                        asked, answer = request, Packet.of(error).encode()
                socket.send_multipart([*envelope, *answer])
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
