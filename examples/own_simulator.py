"""A simulator of one's own, with only pyzmq and pyarrow: each device's broadcast reaches the next one on a ring.

python own_simulator.py tcp://127.0.0.1:5757
hyperprism learn adhoc50
"""

import json
import sys

import pyarrow as pa
import zmq

DEVICES, PERIOD = 6, 5.0
COLUMNS = {
    "devices": "device:i4 name:str group:str slowdown:f8 tx_power:f8 data_share:f8 entry:f8 exit:f8 x:f8 y:f8 z:f8",
    "positions": "round:i4 time:f8 device:i4 x:f8 y:f8 z:f8 distance_moved:f8",
    "events": "round:i4 time:f8 device:i4 cycle:i4 exchange:i4 kind:str",
    "messages": "message:i8 round:i4 sender:i4 destination:i4 cycle:i4 exchange:i4 bytes:i8 created_at:f8 sent_at:f8 "
    "acked_at:f8 others:i4 bytes_on_air:i8",
    "deliveries": "message:i8 round:i4 sender:i4 receiver:i4 sent_at:f8 arrived_at:f8 frames:str outcome:str "
    "addressed:bool heard_at:f8 distance:f8 rx_power:f8 hops:i4",
}


def packet(kind, body, **tables):
    frames = [json.dumps({"protocol": 1, "kind": kind, "body": body, "tables": list(tables)}).encode()]
    for name, rows in tables.items():
        schema = pa.schema([tuple(column.split(":")) for column in COLUMNS[name].split()])
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), schema) as writer:
            writer.write_table(pa.Table.from_pylist(rows, schema))
        frames.append(sink.getvalue().to_pybytes())
    return frames


def answer(request):
    plan, number = request["plan"], request["plan"]["first_round"]
    if [exchange["pattern"] for exchange in plan["exchanges"]] != ["broadcast"]:
        return packet("error", {"text": "This simulator carries one broadcast a cycle.", "input": True})
    # A row may hold more than its table's columns, and what it lacks is null.
    places = [{"device": n, "name": str(n), "group": "", "x": 10.0 * n, "y": 0.0, "z": 0.0} for n in range(DEVICES)]
    if request["want"] == "roster":
        devices = [row | {"slowdown": 1.0, "tx_power": 0.0, "data_share": 1 / DEVICES, "entry": 0.0} for row in places]
        return packet("roster", {"rounds": plan["rounds"], "period": PERIOD}, devices=devices)
    start, end = (number - 1) * PERIOD, number * PERIOD
    rows = [row | {"round": number, "cycle": number - 1, "exchange": 0} for row in places]
    events = [row | {"kind": kind, "time": at} for kind, at in (("prepare", start + 1), ("merge", end)) for row in rows]
    sent = {"destination": -1, "bytes": plan["exchanges"][0]["bytes"], "created_at": start + 1, "sent_at": start + 2}
    messages = [row | sent | {"message": number * DEVICES + n, "sender": n, "others": 5} for n, row in enumerate(rows)]
    whole = {"arrived_at": start + 3, "frames": "+", "outcome": "delivered", "addressed": True}
    deliveries = [row | whole | {"receiver": (row["sender"] + 1) % DEVICES} for row in messages]
    positions = [row | {"time": end, "distance_moved": 0.0} for row in rows]
    return packet(
        "report", {"round": number}, positions=positions, events=events, messages=messages, deliveries=deliveries
    )


if __name__ == "__main__":
    socket = zmq.Context().socket(zmq.REP)
    socket.bind(sys.argv[1])
    while True:
        socket.send_multipart(answer(socket.recv_json()["body"]))
