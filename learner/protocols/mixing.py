"""An algorithm's rule on one device of a closed loop, so that protocols merge and train exactly as algorithms do."""

from typing import Any

import torch
from torch import Tensor

from learner.algorithms.base import Algorithm, Inbox, State
from learner.algorithms.dpsgd import DPSGD
from learner.algorithms.hyperprism import HyperPrism
from learner.protocols.device import Device
from learner.protocols.message import DEGREE, Message, carries_model

ROW = torch.zeros(1, dtype=torch.long)


def newest(device: Device, messages: list[Message]) -> list[Message]:
    """Of each sender's models the one that came last, unless it is older than `schedule.max_age`."""
    models = {each.sender: each for each in messages if "model" in each}.values()
    return [each for each in models if device.state.time - each.created_at <= device.loop.settings.schedule.oldest]


def take_inbox(device: Device) -> list[Message]:
    """Empty `memory["inbox"]`, which holds messages by their sender, and return those that can be merged."""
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
    like, count, learning = device.state.weights, len(messages), device.loop.settings.learning
    device.state.degree, device.loop.merges = max(count, degree), True

    def column(values: list[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float64, device=like.device)

    # Stacking copies them, which reading them by name would do once more.
    models: list[Any] = [each._payload["model"] for each in messages]
    if any(getattr(each, "shape", None) != like.shape for each in models):
        raise TypeError(f"merge needs each message's model as a flat tensor of {len(like)} values.")
    places = torch.arange(count, device=like.device)
    inbox = Inbox(
        counts=places.new_tensor([count]),
        acknowledged=places.new_zeros(1),
        receivers=torch.zeros_like(places),
        senders=places.new_tensor([each.sender for each in messages]),
        ages=column([device.state.time - each.created_at for each in messages]),
        degrees=places.new_tensor([max(degree, each[DEGREE]) for each in messages]),
        rx_power=column([each.rx_power for each in messages]),
        store=torch.stack(models).to(state.get("z", like)) if messages else like.new_empty(0, len(like)),
        slots=places,
        incomplete=places[:0],
        masks=places[:0],
        _robust=None if learning.aggregation == "mean" else learning,
    )
    weights = rule.merge(state, ROW, 0, inbox)
    given: dict[Message, float] = {}
    for message, weight in zip(messages, (inbox._given or [weights])[0].tolist(), strict=True):
        given[message] = given.get(message, 0.0) + weight
    for message, weight in given.items():
        device.used(message, weight)


def merge_weights(device: Device, messages: list[Message], degree: int = 0) -> None:
    """Merge into the device's own weights, by D-PSGD's rule."""
    state = {"x": device.state.weights[None].clone()}
    merge(device, DPSGD(device.loop.settings, []), state, messages, degree=degree)
    device.state.weights = state["x"][0]


def hyperprism_rule(device: Device) -> HyperPrism:
    rule = HyperPrism(device.loop.settings, device.parts)
    rule._local_optimiser = device.loop.optimiser
    return rule


def prepare(device: Device, rule: Algorithm, state: State) -> Tensor:
    """Have an algorithm train the one row of `state`. The result is its message."""
    gradient = device.gradients(device.loop.settings.learning.local_steps)
    rows: Any = lambda weights: gradient(weights[0])[None]  # noqa: E731
    return rule.prepare(state, ROW, 0, rows)[0]
