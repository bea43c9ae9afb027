"""EF-HC (Zehtabi, Hosseinalipour and Brinton 2022): broadcast only when the model has moved far enough."""

import math

from learner.algorithms.dpsgd import DPSGD
from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import fresh_messages, merge, wait_at_random


class EventTriggered(Protocol):
    """
    each tick:   x <- a_ii x + sum_j a_ij x_j,   then train,   k <- k + local_steps
                 broadcast x if |x - last sent| / sqrt(d) >= threshold / sqrt(1 + k), or if a neighbour is new

    `threshold` is the paper's r / b. A device that stays silent sends a beacon, by which new neighbours are noticed.
    """

    def on_start(self) -> None:
        self.memory.update(inbox={}, heard={}, sent=self.weights.clone(), steps=0, degree=0, met=False)

    def on_receive(self, message: Message) -> None:
        memory = self.memory
        memory["met"] |= self.time - memory["heard"].get(message.sender, -math.inf) > 3 * self.settings.schedule.period
        memory["heard"][message.sender] = self.time
        if "model" in message:
            memory["inbox"][message.sender] = message

    def on_tick(self) -> None:
        state, messages = {"x": self.weights[None]}, fresh_messages(self)
        merge(self, DPSGD(self.settings, []), state, messages)
        self.weights, self.memory["degree"] = state["x"][0], len(messages)
        self.score(self.weights)
        self.train()
        self.memory["steps"] += self.settings.learning.local_steps
        wait_at_random(self, "send")

    def on_timer(self, name: str) -> None:
        memory, greets = self.memory, self.options.new_neighbours
        moved = (self.weights - memory["sent"]).square().mean().sqrt()
        if moved >= self.options.threshold / math.sqrt(1 + memory["steps"]) or (greets and memory["met"]):
            memory.update(sent=self.weights.clone(), met=False)
            self.send(model=self.weights, degree=memory["degree"])
        elif greets:
            self.send()
