"""A learner of one's own, with only pyzmq and pyarrow: devices average a number over the radio.

hyperprism serve adhoc50
python own_learner.py tcp://127.0.0.1:5757 10
"""

import json
import sys
import uuid

import pyarrow as pa
import zmq

endpoint, rounds = sys.argv[1], int(sys.argv[2])
session = uuid.uuid4().hex
socket = zmq.Context().socket(zmq.REQ)
socket.linger, socket.rcvtimeo = 0, 60_000
socket.connect(endpoint)


def ask(want, number):
    plan = {"first_round": number, "rounds": rounds, "exchanges": [{"pattern": "broadcast", "bytes": 24}]}
    body = {"want": want, "session": session, "plan": plan}
    while True:
        socket.send_json({"protocol": 1, "kind": "request", "body": body, "tables": []})
        first, *frames = socket.recv_multipart()
        header = json.loads(first)
        if header["kind"] == "error":
            sys.exit(header["body"]["text"])
        if header["kind"] != "wait":
            tables = (pa.ipc.open_stream(frame).read_all().to_pylist() for frame in frames)
            return header["body"], dict(zip(header["tables"], tables, strict=True))


facts, roster = ask("roster", 1)
values = [float(row["device"]) for row in roster["devices"]]
prepared, waiting = {}, []
for number in range(1, facts["rounds"] + 1):
    _, report = ask("report", number)
    cycles = {row["message"]: row["cycle"] for row in report["messages"]}
    waiting += [row for row in report["deliveries"] if row["outcome"] == "delivered"]
    for row in waiting:
        row.setdefault("cycle", cycles.get(row["message"]))
    for event in report["events"]:
        device = event["device"]
        if event["kind"] == "prepare":
            prepared[device, event["cycle"]] = values[device]
            continue
        due = [row for row in waiting if row["receiver"] == device and row["arrived_at"] <= event["time"]]
        waiting = [row for row in waiting if row["receiver"] != device or row["arrived_at"] > event["time"]]
        values[device] = (values[device] + sum(prepared[row["sender"], row["cycle"]] for row in due)) / (1 + len(due))
    print(f"round {number}: the values are {max(values) - min(values):.4f} apart")
