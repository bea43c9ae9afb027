"""The network process of a local run. It reads its job as JSON from standard input, and answers on a private socket.

It never simulates: a producer, forked before the socket opens, makes the reports.
"""

import shutil
import signal
import sys

from bridge.support.processes import describe_exit, die_with
from bridge.zeromq.report_queue import ReportQueue
from bridge.zeromq.responder import Responder, listening
from ns3_scenarios.runtime import producer
from ns3_scenarios.runtime.job import NetworkJob


def main() -> None:
    parent, scratch, endpoint = sys.argv[1:]
    process, pipe = producer.start(NetworkJob.model_validate_json(sys.stdin.read()), "fork")

    def pulse() -> None:
        if process.exitcode:
            sys.exit(f"The process that makes the reports {describe_exit(process.exitcode)}.")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        die_with(int(parent), signal.SIGTERM)
        with listening(endpoint) as socket:
            # The front asks for one plan's rounds in order, so the one producer is enough however long it pauses.
            Responder(lambda plan: ReportQueue(process, pipe, plan), lambda *_: None, forget=False).serve(socket, pulse)
    finally:
        process.kill()
        # If the front was killed, nobody else will tidy up.
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
