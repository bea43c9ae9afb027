"""An algorithm's rule on one device of a closed loop, so that protocols merge and train exactly as algorithms do."""

import dataclasses
import functools

import torch
from torch import Tensor

from learner.algorithms.base import Algorithm, Inbox, State
from learner.algorithms.dpsgd import DPSGD
from learner.algorithms.hyperprism import HyperPrism
from learner.protocols.device import Device
from learner.protocols.message import SEGMENT, Message, carries_model

ROW = torch.zeros(1, dtype=torch.long)


def newest(device: Device, messages: list[Message]) -> list[Message]:
    """Of each sender and segment the model that came last, unless it is older than `schedule.max_age`."""
    models = {(each.sender, each._payload.get(SEGMENT)): each for each in messages if "model" in each}.values()
    return [each for each in models if device.state.time - each.created_at <= device.loop.settings.schedule.oldest]


def put_in_inbox(device: Device, message: Message) -> None:
    """It replaces an earlier one of its sender and segment."""
    device.state.memory["inbox"][message.sender, message._payload.get(SEGMENT)] = message


def take_inbox(device: Device) -> list[Message]:
    """Empty `memory["inbox"]`, and return those that can be merged."""
    inbox, device.state.memory["inbox"] = device.state.memory["inbox"], {}
    return newest(device, list(inbox.values()))


def merge(
    device: Device,
    rule: Algorithm,
    state: State,
    messages: list[Message],
    votes: list[int] | None = None,
    degree: int = 0,
) -> None:
    """Have an algorithm merge the messages' `model` into the one row of `state`.

    With `votes`, each counts as so many messages. A `degree` counts neighbours that have sent no model too.
    """
    if any(not isinstance(each, Message) for each in messages):
        raise TypeError("merge takes messages that this device has received.")
    if any("model" not in each and carries_model(each._payload, len(device.state.weights)) for each in messages):
        raise TypeError("merge takes the part called model, as in self.send(model=self.weights).")
    counted = zip(messages, votes, strict=True) if votes else ((each, 1) for each in newest(device, messages))
    messages = [each for each, times in counted for _ in range(times)]
    inbox = inbox_of(device, messages, state.get("z", device.state.weights), degree)
    device.loop.merges = True
    note_used(device, messages, inbox, rule.merge(state, ROW, 0, inbox))


def inbox_of(device: Device, messages: list[Message], like: Tensor, degree: int = 0) -> Inbox:
    """The messages' models, in the type of `like`. It also notes the device's own degree."""
    width, coding = len(device.state.weights), device.loop.coding
    if any(SEGMENT not in each and getattr(each._payload["model"], "shape", None) != (width,) for each in messages):
        raise TypeError(f"merge needs each message's model as a flat tensor of {width} values.")
    degree = round(degree / coding.format.codec.segments)
    device.state.degree = max(round(sum(each.share for each in messages)), degree)
    inbox = device.inbox(messages, "model", degree)
    return dataclasses.replace(inbox, store=inbox.store.to(like), _coverage=coding.coverage(messages))


def note_used(device: Device, messages: list[Message], inbox: Inbox, weights: Tensor) -> None:
    given: dict[Message, float] = {}
    for message, weight in zip(messages, (inbox._given or [weights])[0].tolist(), strict=True):
        given[message] = given.get(message, 0.0) + weight
    for message, weight in given.items():
        device.used(message, weight)


def mix_in(device: Device, messages: list[Message], weights: list[float], uniform: bool = False) -> None:
    """Merge into the device's own weights, with these weights or, if `uniform`, with these over 1 + n."""
    own = device.state.weights
    inbox, given = inbox_of(device, messages, own), own.new_tensor(weights, dtype=torch.float64)
    given = given * inbox._counted_weights(0 * inbox.degrees) if uniform else given
    device.state.weights = inbox.mix(own[None], given)[0]
    note_used(device, messages, inbox, given)


def merge_weights(device: Device, messages: list[Message], degree: int = 0) -> None:
    """Merge into the device's own weights, by D-PSGD's rule."""
    state = {"x": device.state.weights[None].clone()}
    merge(device, DPSGD(device.loop.settings, []), state, messages, degree=degree)
    device.state.weights = state["x"][0]


def hyperprism_rule(device: Device) -> HyperPrism:
    rule = HyperPrism(device.loop.settings, device.parts)
    rule._local_optimiser = device.loop.optimiser
    rule._tensor_scales = lambda: device.loop.workload.tensor_scales
    return rule


def prepare(device: Device, rule: Algorithm, state: State) -> Tensor:
    """Have an algorithm train the one row of `state`. The result is its message."""
    return device.train(device.loop.settings.learning.local_steps, lambda grad: rule.prepare(state, ROW, 0, grad)[0])


def send(device: Device, rule: Algorithm, state: State, message: Tensor) -> None:
    """Broadcast an algorithm's message, compressed in that algorithm's way."""
    coding = device.loop.coding
    if coding.format.codec.kind in ("float16", "8-bit"):
        lossy = functools.partial(coding.format.round_trip, [coding.segment(device.number, device.state.models_sent)])
        message = rule.compress(state, ROW, message[None], lossy)[0]
    device.send(None, {"model": message}, rounded=True)
