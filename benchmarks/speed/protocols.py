"""The protocols that the benchmark times, and that the tests compare with the open loop."""

import hyperprism


class Timetabled(hyperprism.Protocol):
    """It sends when `dpsgd` would. If it learns, it does so as `dpsgd` does."""

    class Settings(hyperprism.Settings):
        learn: bool = True

    def on_start(self) -> None:
        self.memory["inbox"] = []

    def on_tick(self) -> None:
        if self.options.learn:
            self.merge(self.memory["inbox"])
            self.train()
        else:
            self._device.state.time += self._device.train_time
        self.memory["inbox"] = []
        self.send(model=self.weights)

    def on_receive(self, message) -> None:
        self.memory["inbox"].append(message)


class Beacons(hyperprism.Protocol):
    """Ten beacons a second with the device's position, and a table of who was heard when."""

    def on_start(self) -> None:
        self.set_timer(self.rng.uniform(0, 0.1), "beacon")

    def on_timer(self, name: str) -> None:
        x, y, _ = self.position
        self.send(x=x, y=y)
        self.set_timer(self.rng.uniform(0.09, 0.11), "beacon")

    def on_receive(self, message) -> None:
        self.memory[message.sender] = message.arrived_at
