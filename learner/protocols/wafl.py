"""WAFL (Ochiai, Sun, Jin, Wongwiwatchai and Esaki 2022): train alone first, and later only after a contact."""

import math

from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import mix_in, put_in_inbox, take_inbox


class WAFL(Protocol):
    """
    the first `alone` ticks:             train
    each later tick, with n > 0 models:  x <- x + coefficient sum_k (x_k - x) / (n + 1),   then train

    Devices send beacons. One that hears anybody sends its model in place of its next beacon, once in each cycle.
    """

    def on_start(self) -> None:
        self.memory.update(inbox={}, ticks=0, contact=False, sent=False)
        self.set_timer(self.rng.uniform(0, self.options.beacon), "beacon")

    def on_tick(self) -> None:
        self.memory.update(ticks=self.memory["ticks"] + 1, sent=False)
        if self.memory["ticks"] <= self.options.alone:
            self.train()
        elif messages := take_inbox(self._device):
            half_life = self.settings.learning.half_life or math.inf
            aged = [self.options.coefficient * 0.5 ** ((self.time - each.created_at) / half_life) for each in messages]
            mix_in(self._device, messages, aged, uniform=True)
            self.train()

    def on_receive(self, message: Message) -> None:
        self.memory["contact"] = True
        if "model" in message:
            put_in_inbox(self._device, message)

    def on_timer(self, name: str) -> None:
        memory = self.memory
        self.set_timer(self.rng.uniform(0.5, 1.5) * self.options.beacon, "beacon")
        exchanges = memory["contact"] and not memory["sent"] and memory["ticks"] >= self.options.alone
        self.send(None, **({"model": self.weights} if exchanges else {}))
        memory.update(contact=False, sent=memory["sent"] or exchanges)
