"""A protocol: merge what has arrived, and send only when the model has moved."""

import hyperprism


class WhenMoved(hyperprism.Protocol):
    class Settings(hyperprism.Settings):
        threshold: float = 0.5

    def on_start(self):
        self.memory["inbox"] = []
        self.memory["sent"] = self.weights.clone()

    def on_receive(self, message):
        self.memory["inbox"].append(message)

    def on_tick(self):
        self.merge(self.memory["inbox"])
        self.memory["inbox"] = []
        self.train()
        moved = (self.weights - self.memory["sent"]).norm()
        self.record("moved", moved)
        if moved > self.options.threshold:
            self.memory["sent"] = self.weights.clone()
            self.send(model=self.weights)
