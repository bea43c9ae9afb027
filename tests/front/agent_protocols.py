"""Protocols for the tests of environments."""

import numpy as np
from gymnasium import spaces

import hyperprism


class Timed(hyperprism.Protocol):
    """Without an agent, it takes the action that `planned` gives for each round."""

    observation_space = spaces.Dict({"place": spaces.Box(-1e3, 1e3, (2,)), "heard": spaces.Discrete(50)})
    action_space = spaces.Discrete(3)

    @staticmethod
    def planned(number, device):
        return (number * 7 + device * number // 2) % 3

    def on_start(self):
        self.memory.update(inbox=[], action=None, sent=0)

    def on_receive(self, message):
        self.memory["inbox"].append(message)

    def on_tick(self):
        action = self.memory["action"]
        if action is None:
            action = self.planned(int(self.time // self.settings.schedule.period) + 1, self.device)
        self.merge(self.memory["inbox"])
        self.memory["inbox"] = []
        self.train()
        self.record("action", action)
        if action:
            if self.settings.network.kind == "ns3":
                self.tx_power = 8.0 * action
                self.move_to(20 * action, 30, speed=2)
            self.send(model=self.weights)

    def observe(self):
        return {"place": self.position[:2], "heard": len(self.memory["inbox"])}

    def act(self, action):
        self.memory["action"] = int(action)


class Paid(Timed):
    def reward(self, gain):
        return gain - self.memory["action"]


class Blind(Timed):
    def observe(self):
        return {"place": np.zeros(3), "heard": 0}
