"""Packets: a small versioned JSON header, then Arrow tables in IPC stream form. Nothing is pickled."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pyarrow as pa
from pydantic import Field, ValidationError, model_validator

from bridge.contract.plan import Plan
from bridge.contract.report import BUILDINGS, DEVICES, SCHEMAS, Facts, Report, Roster, completed, empty, presence_from
from bridge.contract.steps import Answer, Progress, Step
from bridge.support.errors import InputError, RunError
from bridge.support.settings import Table

# Either number stands for this protocol. A closed loop is told by its plan.
PROTOCOLS = (1, 2)
LAYOUTS = {**SCHEMAS, "devices": DEVICES, "buildings": BUILDINGS}


@dataclass(frozen=True)
class Packet:
    """The learner sends `request`. The network answers each with `roster`, `report`, `progress`, `wait` or `error`."""

    kind: str
    body: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pa.Table] = field(default_factory=dict)

    def encode(self) -> list[bytes]:
        header = {"protocol": PROTOCOLS[0], "kind": self.kind, "body": self.body, "tables": list(self.tables)}
        return [json.dumps(header).encode(), *map(_serialize, self.tables.values())]

    @classmethod
    def decode(cls, parts: Sequence[bytes]) -> Self:
        try:
            header = json.loads(parts[0])
            if header["protocol"] not in PROTOCOLS:
                raise RunError(f"The halves' protocols differ: one speaks 1 and 2, and one {header['protocol']!r:.40}.")
            tables = {name: _deserialize(name, part) for name, part in zip(header["tables"], parts[1:], strict=True)}
            return cls(str(header["kind"]), dict(header["body"]), tables)
        except (ValueError, LookupError, TypeError, OSError, RecursionError, pa.ArrowException) as error:
            raise _malformed(error) from error

    @classmethod
    def of(cls, content: Roster | Report | Answer | InputError | RunError) -> Self:
        if isinstance(content, Roster):
            buildings = {"buildings": content.buildings} if content.buildings else {}
            return cls("roster", content.facts.model_dump(), {"devices": content.devices, **buildings})
        if isinstance(content, Report):
            return cls("report", {"round": content.round, "seconds": content.seconds}, content.tables)
        if isinstance(content, Answer):
            report = cls.of(content.report) if content.report else cls("")
            return cls("progress", content.progress.model_dump() | {"report": report.body or None}, report.tables)
        return cls("error", {"text": str(content), "input": isinstance(content, InputError)})

    def expect(self, kind: str) -> Self:
        if self.kind == "error":
            raise (InputError if self.body.get("input") else RunError)(str(self.body.get("text"))[:5000])
        if self.kind != kind:
            raise RunError(f"A {self.kind!r:.40} packet came where a {kind!r} was due.")
        return self

    def roster(self) -> Roster:
        try:
            facts = Facts.model_validate(self.expect("roster").body)
            return Roster(facts, self.tables["devices"], self.tables.get("buildings"))
        except (ValidationError, KeyError) as error:
            raise _malformed(error) from error

    def report(self, number: int) -> Report:
        """Decode the report of round `number`. A table that the packet leaves out is empty, except `presence`."""
        if (sent := self.expect("report").body.get("round")) != number:
            raise RunError(f"Expected the report of round {number}, but got round {sent!r:.40}.")
        seconds = self.body.get("seconds")
        tables = {name: self.tables.get(name, empty(name)) for name in SCHEMAS}
        if "presence" not in self.tables:
            tables["presence"] = presence_from(tables["positions"])
        return Report(number, tables, seconds if isinstance(seconds, float) and 0 <= seconds < 1e9 else 0.0)

    def answer(self, number: int, next_report: int) -> Answer:
        body = dict(self.expect("progress").body)
        report = body.pop("report", None)
        try:
            progress = Progress.model_validate(body)
            report = None if report is None else Packet("report", dict(report), self.tables).report(next_report)
        except (TypeError, ValueError) as error:
            raise _malformed(error) from error
        if progress.number != number:
            raise RunError(f"Expected the answer to step {number}, but got that to step {progress.number}.")
        return Answer(progress, report)


class WireRequest(Table):
    want: Literal["roster", "report", "step"]
    """With "report", the report asked for is that of `plan.first_round`."""
    session: str = Field(min_length=1, max_length=64)
    """Identifies the learner. It may be any name that no other learner uses."""
    plan: Plan
    settings: dict[str, Any] | None = None
    """The network settings that the learner expects. The network only compares them with its own."""
    step: Step | None = Field(None, strict=False)

    @model_validator(mode="after")
    def _fits_the_plan(self) -> Self:
        if (self.want == "step") != bool(self.step) or self.want == ("report" if self.plan.closed_loop else "step"):
            raise ValueError('a closed loop wants "step" and gives one, and any other plan wants "report"')
        return self

    def encode(self) -> list[bytes]:
        return Packet("request", self.model_dump(exclude=None if self.step else {"step"})).encode()

    @classmethod
    def decode(cls, parts: Sequence[bytes]) -> Self:
        """Only the header is read, so that bytes from a client are never parsed by Arrow."""
        try:
            return cls.model_validate(Packet.decode(parts[:1]).expect("request").body)
        except ValidationError as error:
            raise _malformed(error) from error


def _malformed(error: Exception) -> RunError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    else:
        reason = f"it lacks or does not know {error}" if isinstance(error, KeyError) else str(error)
    return RunError(f"A packet is malformed ({reason!a:.300}).")


def _serialize(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def _deserialize(name: str, data: bytes) -> pa.Table:
    rows = completed(pa.ipc.open_stream(data).read_all(), LAYOUTS[name])
    if not rows.schema.equals(LAYOUTS[name]):
        raise ValueError(f"table {name} has the wrong columns")
    rows.validate(full=True)
    return rows
