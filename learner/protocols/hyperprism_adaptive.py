"""HyperPrism whose devices choose when to send, from how much they have to say and from the channel's load."""

import torch

from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import ROW, hyperprism_rule, merge, prepare, put_in_inbox, send, take_inbox


class HyperPrismAdaptive(Protocol):
    """Each tick merges and trains as HyperPrism does. With u the change of the mirror point z in that training:

    backlog <- backlog + u
    if |backlog| / |u| >= patience max(1, channel_busy / target_busy):   broadcast z,   backlog <- 0

    Updates that cancel each other make the backlog grow slowly, so a device with little to say speaks less often.
    """

    def on_start(self) -> None:
        state = hyperprism_rule(self._device).init(self.weights[None])
        # The first wait is of a random length, so that the devices do not all speak in the same cycles.
        self.memory.update(inbox={}, state=state, backlog=torch.zeros_like(state["z"][0]), wait=self.rng.random())

    def on_receive(self, message: Message) -> None:
        put_in_inbox(self._device, message)

    def on_tick(self) -> None:
        memory, options, rule = self.memory, self.options, hyperprism_rule(self._device)
        state = memory["state"]
        merge(self._device, rule, state, take_inbox(self._device))
        self.weights = rule.model(state, ROW)[0]
        before = state["z"][0].clone()
        z = prepare(self._device, rule, state)
        update = state["pending"][0] if "pending" in state else z - before
        memory["backlog"] += update
        patience = options.patience * max(1.0, self.channel_busy / options.target_busy)
        self.record("patience", patience)
        if update.any() and memory["backlog"].norm() >= memory["wait"] * patience * update.norm():
            memory.update(backlog=torch.zeros_like(update), wait=1.0)
            send(self._device, rule, state, z)
