"""A resolved scenario: every setting that can act has its value, and the others are left out."""

import functools
import typing
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, PrivateAttr, ValidationError, create_model
from pydantic.fields import FieldInfo

from bridge.contract.plan import Plan
from bridge.support.conditions import Condition
from bridge.support.errors import InputError
from hyperprism.config.derived import DERIVED, LEARNING_RATE_FOLLOWS
from hyperprism.config.inputs import check_files, code
from hyperprism.config.layers import OFF, Layer, Stack
from hyperprism.config.setting_errors import MAX_SHOWN, explain
from hyperprism.config.trees import Key, Tree, flatten, from_changes, leaves, merged, nested, split, without
from learner import planning
from learner.conditions import of_learner
from learner.registry import METHODS
from learner.settings import LearnerSettings
from ns3_scenarios.conditions import of_network, of_traffic
from ns3_scenarios.settings import NetworkSettings

Idle = dict[Key, list[Condition]]
"""Settings and tables that cannot act, each with the conditions that do not hold."""
COUNTERS = "groups mobility.model mobility.positions network.contacts"


class Scenario(LearnerSettings, NetworkSettings):
    """A setting that cannot act has its default here, and is not in `tree`."""

    _outline: Plan | None = PrivateAttr(None)
    _idle: Idle = PrivateAttr({})
    _derived: dict[str, Any] = PrivateAttr({})
    _dropped: dict[str, str] = PrivateAttr({})
    _notices: list[str] = PrivateAttr([])

    @classmethod
    def from_layers(cls, layers: Sequence[Layer], traffic: Plan | None = None, *, learner: bool = True) -> "Scenario":
        """Given the `traffic`, no file is opened. Without the `learner`, only the network's settings are resolved."""
        stack = Stack(layers)

        def checked(idle: Idle | None = None) -> "Scenario":
            scenario: Scenario = validated(cls, stack.tree, stack)
            if learner and not traffic:
                scenario = scenario._with_plugin_settings(stack)
            scenario._outline = traffic or (planning.outline(scenario) if learner else None)
            scenario._idle = unmet(scenario.conditions()) if idle is None else idle
            return scenario

        scenario, dropped, notices = checked(), dict[str, str](), list[str]()
        if ("devices",) in stack.places and scenario._devices_are_superseded(stack):
            stack.drop(("devices",))
            scenario = checked()
        # A setting that is dropped may in turn leave others idle.
        while idle := scenario._idle_among(stack.places):
            _judge(stack, idle, dropped, notices)
            for key in idle:
                stack.drop(key)
            scenario = checked()
        if not traffic:
            check_files(scenario.tree() if learner else scenario.network_tree())

        open_keys = [key for key in map(split, DERIVED) if key not in stack.places]
        wanted = [".".join(key) for key in open_keys - scenario._idle_among(open_keys).keys()]
        if traffic and code(stack.tree):
            # These would be asked of the plug-ins.
            asked = ["compute.operations", *["devices"] * (scenario.data.partition == "owner")]
            wanted = [name for name in wanted if name not in asked]
        for early in (True, False):
            for name in (name for name in wanted if (name in LEARNING_RATE_FOLLOWS) == early):
                stack.tree = merged(stack.tree, nested(split(name), DERIVED[name].value(scenario)))
            scenario = checked(scenario._idle)
        if scenario.transport.segments == "auto" and learner and not traffic:
            stack.tree = merged(stack.tree, {"transport": {"segments": scenario._fewest_segments()}})
            scenario = checked(scenario._idle)
        values = flatten(stack.tree)
        scenario._derived = {
            name: values[name] for name in DERIVED if name in values and name in (*wanted, *stack.derived)
        }
        scenario._dropped, scenario._notices = dropped, notices
        return scenario

    def changed(self, changes: Iterable[tuple[str, Any]]) -> "Scenario":
        """With what a run has found out, such as the number of devices in a trace."""
        tree, before = from_changes(changes), flatten(self.tree())
        found = {
            name: value for name, value in flatten(tree).items() if name in self._derived or before.get(name) != value
        }
        return self.from_layers([Layer("", self.tree(), derived=self._derived), Layer("", tree, derived=found)])

    def tree(self) -> Tree:
        return functools.reduce(without, self._idle, self.model_dump(exclude_none=True))

    def applies(self, name: str) -> bool:
        return not self._idle_among([split(name)])

    def stored(self) -> Tree:
        """What a file holds: the settings, and a record of those that followed from others."""
        return self.tree() | {"derived": self._derived}

    def network_tree(self) -> Tree:
        return {name: value for name, value in self.tree().items() if name in NetworkSettings.model_fields}

    def network_side(self) -> NetworkSettings:
        return NetworkSettings(**{name: getattr(self, name) for name in NetworkSettings.model_fields})

    def conditions(self) -> Iterator[Condition]:
        yield from of_network(self)
        if self._outline:
            yield from of_traffic(self, self._outline)
            yield from of_learner(self, self._outline, self.network.origin.has_frames)

    @property
    def outline(self) -> Plan | None:
        """The traffic without its sizes, unless only the network was resolved."""
        return self._outline

    @property
    def dropped(self) -> dict[str, str]:
        """The settings that a layer gave and that cannot act, each with what it needs."""
        return self._dropped

    def plan(self, first_round: int = 1) -> Plan:
        exchanges, size = planning.exchanges(self), self.transport.message_bytes
        if size and self.learning.partial_merge:
            raise InputError(
                "learning.partial_merge needs to know which coordinates a frame holds, so it cannot run with "
                "transport.message_bytes."
            )
        sized = [each.model_copy(update={"bytes": self.transport.on_air(each.bytes, 1)}) for each in exchanges]
        return Plan(first_round=first_round, rounds=self.rounds, exchanges=sized, divisible=self._is_divisible)

    @property
    def segments(self) -> int:
        return self.transport.segment_count

    @property
    def _is_divisible(self) -> bool:
        return self.applies("transport.segments") and not planning.declared(self).scalars

    def _fewest_segments(self) -> int:
        if not (self.network.origin.has_frames and self.outline):
            return 1
        from ns3_scenarios.schedule import contact_load, offered_load

        fewest_segments = offered_load.fewest_segments if self.has_positions else contact_load.fewest_segments
        whole = self.transport.message_bytes or planning.message_sizes(self, 1)[0]
        return min(fewest_segments(self, self.outline.exchanges, whole), planning.model_size(self)[0])

    def notices(self) -> list[str]:
        if not (size := self.transport.message_bytes):
            return self._notices
        true = planning.exchanges(self)[-1].bytes
        return [
            *self._notices,
            f"transport.message_bytes makes a message {self.transport.on_air(size, 1):,} bytes long on the air, in "
            f"place of the {true:,} that it holds. Bytes, losses and delays are those of that size, and the learning "
            "is that of the real model.",
        ]

    @property
    def traced(self) -> bool:
        return not self.has_positions or any(mobility.model == "trace" for _, _, mobility in self.members())

    @property
    def area(self) -> list[float] | None:
        return self.mobility.area if self.applies("mobility.area") else None

    @property
    def is_wired(self) -> bool:
        """Only a protocol uses the backhaul."""
        return self.has_backhaul and (self._outline or self.plan()).closed_loop

    @property
    def learner_decides_radio(self) -> bool:
        """What a protocol sends depends on what it learns, and a battery's life on whether its device trains."""
        return self.plan().closed_loop or (self.has_batteries and self.has_speeds and self.network.source.simulated)

    @property
    def after_the_radio(self) -> tuple[str, ...]:
        """The starts of the names of the network's settings on which its reports do not depend."""
        return "rounds", "schedule.max_age", "transport.segments", *["energy."] * (not self.has_batteries)

    def _idle_among(self, keys: Iterable[Key]) -> Idle:
        idle = self._idle
        return {key: found for key in keys if (found := lacking(key, idle))}

    def _with_plugin_settings(self, stack: Stack) -> "Scenario":
        """Check `[plugin]` with the plug-in's own Settings class, and fill in its defaults."""
        if (name := self.learning.algorithm) in METHODS:
            return self
        check_files({"learning": {"algorithm": name}})
        table = create_model("Table", plugin=(planning.plugin_settings(name), ...))
        checked = validated(table, {"plugin": self.plugin}, stack)
        return self.model_copy(update=checked.model_dump(mode="json", exclude_none=True))

    def _devices_are_superseded(self, stack: Stack) -> bool:
        """Groups, a trace, positions and the data's owners all bring a number of their own."""
        layer, counted = stack.giver(("devices",)), bool(self.groups) or not self.mobility.fills_area
        counted = counted or not self.has_positions
        if not layer.strict and not layer.varied:
            return counted or self.data.partition == "owner"
        return counted and stack.is_superseded(("devices",), COUNTERS)


def unmet(conditions: Iterable[Condition]) -> Idle:
    idle: Idle = {}
    for condition in (each for each in conditions if not each.holds):
        group = () if condition.group is None else ("groups", condition.group)
        for name in condition.settings.split():
            idle.setdefault((*group, *split(name)), []).append(condition)
    return idle


def lacking(key: Key, idle: Idle) -> list[Condition]:
    return [each for length in range(len(key)) for each in idle.get(key[: length + 1], ())]


def no_effect(name: str, needs: str) -> str:
    return f"{name} has no effect here, because it needs {needs}. Remove it, or change that."


def _judge(stack: Stack, idle: Idle, dropped: dict[str, str], notices: list[str]) -> None:
    """Refuse the idle settings that the user meant to act, and note the others."""
    refused, values = [], leaves(stack.tree)
    for key, conditions in idle.items():
        layer, name, needs = stack.giver(key), ".".join(key), conditions[0].needs
        if name in stack.derived or _asks_for_nothing(key, values[key], layer):
            continue
        dropped[name] = needs
        if layer.strict and not any(stack.is_superseded(key, each.needs) for each in conditions):
            refused.append(f"{layer.source}: {no_effect(name, needs)}")
        elif (layer.strict or layer.varied) and (notable := [each for each in conditions if each.notable]):
            notices.append(f"{name} is left out where it has no effect. It needs {notable[0].needs}.")
    if refused:
        raise InputError("\n".join(refused[:MAX_SHOWN]))


def validated(model: type[BaseModel], tree: Tree, stack: Stack) -> Any:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        raise InputError(explain(error, model, [(layer.source, layer.tree) for layer in stack.layers])) from None


def field_of(key: Key) -> FieldInfo | None:
    """A plug-in's settings, and ns-3's attributes, have none."""
    model: Any = Scenario
    for part in key:
        if typing.get_origin(model) is dict:
            model, field = typing.get_args(model)[1], None
        else:
            field = model.model_fields.get(part) if isinstance(model, type) and issubclass(model, BaseModel) else None
            model = field and field.annotation
    return field


def _asks_for_nothing(key: Key, value: Any, layer: Layer) -> bool:
    """A stored scenario spells out every default, so there a default asks for nothing either."""
    default = field.default if (field := field_of(key)) else None
    if key[-2:] == ("mobility", "speed") and value in OFF:
        return True
    return bool(value == default and (value in OFF or layer.derived is not None))
