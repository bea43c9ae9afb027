"""D-PSGD in which an agent decides whether each device sends, and at what power."""

import math
from typing import Any

import numpy as np

from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import put_in_inbox, take_inbox

# The decibels below its own radio.tx_power at which a device sends under the actions 1, 2 and 3. Under 0 it is silent.
REDUCTIONS = (12.0, 6.0, 0.0)
LONG_SILENCE = 10


class PowerControl(Protocol):
    """Without an agent, each device sends at full power in every cycle. It observes five numbers from 0 to 1:

    - the share of the run that has passed;
    - the share of the other devices whose models it has heard in the last period;
    - its channel busy ratio;
    - d / (1 + d), where d is how far its weights are from those that it last sent;
    - the periods since it last sent, up to ten, over ten.
    """

    @property
    def observation_space(self) -> Any:
        from gymnasium.spaces import Box

        return Box(0, 1, (5,), np.float32)

    @property
    def action_space(self) -> Any:
        from gymnasium.spaces import Discrete

        return Discrete(1 + len(REDUCTIONS))

    def on_start(self) -> None:
        self.memory.update(inbox={}, heard={}, sent=self.weights.clone(), sent_at=0.0, sends=True, reduction=0.0)

    def on_receive(self, message: Message) -> None:
        self.memory["heard"][message.sender] = self.time
        put_in_inbox(self._device, message)

    def on_tick(self) -> None:
        self.merge(take_inbox(self._device))
        self.train()
        if self.memory["sends"]:
            self.memory.update(sent=self.weights.clone(), sent_at=self.time)
            self.send(model=self.weights)

    def observe(self) -> Any:
        memory, period = self.memory, self.settings.schedule.period
        heard = sum(self.time - time <= period for time in memory["heard"].values())
        moved = float((self.weights - memory["sent"]).norm())
        values = (
            self.time / period / self.settings.rounds,
            heard / max(1, len(self._device.loop.devices) - 1),
            self.channel_busy,
            moved / (1 + moved) if math.isfinite(moved) else 1,
            (self.time - memory["sent_at"]) / period / LONG_SILENCE,
        )
        return np.array(values, np.float32).clip(0, 1)

    def act(self, action: int) -> None:
        self.memory["sends"] = bool(action)
        if action and (reduction := REDUCTIONS[int(action) - 1]) != self.memory["reduction"]:
            full = self.memory.setdefault("full_power", self.tx_power)
            self.tx_power, self.memory["reduction"] = full - reduction, reduction
