"""EF-HC (Zehtabi, Hosseinalipour and Brinton 2022): broadcast only when the model has moved far enough."""

import math

from learner.models.optimiser import step_size
from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import merge_weights, put_in_inbox, take_inbox


class EventTriggered(Protocol):
    """
    each tick:   x <- a_ii x + sum_j a_ij x_j,   then train
                 broadcast x if |x - last sent| / sqrt(d) >= threshold eta, or if a neighbour is new

    `threshold` is the paper's r / b. A device that stays silent sends a beacon, so that the Metropolis weights count
    all who were heard in the last period, and so that new neighbours are noticed.
    """

    def on_start(self) -> None:
        self.memory.update(inbox={}, heard={}, sent=self.weights.clone(), met=False)

    def on_receive(self, message: Message) -> None:
        memory = self.memory
        memory["met"] |= self.time - memory["heard"].get(message.sender, -math.inf) > 3 * self.settings.schedule.period
        memory["heard"][message.sender] = self.time
        if "model" in message:
            put_in_inbox(self._device, message)

    def on_tick(self) -> None:
        memory, settings = self.memory, self.settings
        neighbours = sum(self.time - time <= settings.schedule.period for time in memory["heard"].values())
        merge_weights(self._device, take_inbox(self._device), neighbours)
        rate = step_size(settings.learning, int(self.time / settings.schedule.period + 1e-9))
        self.train()
        moved = (self.weights - memory["sent"]).square().mean().sqrt()
        if moved >= self.options.threshold * rate or (self.options.new_neighbours and memory["met"]):
            memory.update(sent=self.weights.clone(), met=False)
            self.send(model=self.weights)
        else:
            self.set_timer(self.rng.uniform(0, settings.schedule.period / 2), "beacon")

    def on_timer(self, name: str) -> None:
        self.send()
