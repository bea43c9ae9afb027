"""Gossip learning (Hegedűs, Danner and Jelasity 2019) with a token account (Danner and Jelasity 2018)."""

from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import mix_in


class TokenGossip(Protocol):
    """With t the number of trainings behind a model, a the tokens, A = `spend` and C = `capacity`:

    each tick:    send to a random neighbour with the chance (a - A + 1) / (C - A + 1), and otherwise a <- a + 1
    on a model:   x <- (t x + t' x') / (t + t'),   train,   t <- max(t, t') + 1,
                  and if t' was at least t, send to a / A random neighbours, rounded at random, each for a token

    Neighbours are the devices whose beacon, one for each tick, was heard within the last two periods.
    """

    def on_start(self) -> None:
        self.memory.update(heard={}, tokens=self.options.spend, trainings=0)

    def on_tick(self) -> None:
        tokens, spend, capacity = self.memory["tokens"], self.options.spend, self.options.capacity
        if not (self.rng.random() < (tokens - spend + 1) / (capacity - spend + 1) and self._gossip()):
            self.memory["tokens"] = min(tokens + 1, capacity)
        self.record("tokens", self.memory["tokens"])
        self.set_timer(self.rng.uniform(0, self.settings.schedule.period / 2), "beacon")

    def on_timer(self, name: str) -> None:
        self.send()

    def on_receive(self, message: Message) -> None:
        memory = self.memory
        memory["heard"][message.sender] = self.time
        if "model" not in message:
            return
        own, theirs = memory["trainings"], message["trainings"]
        weight = theirs / (own + theirs) if own + theirs else 0.5
        mix_in(self._device, [message], [weight])
        self.train()
        memory["trainings"] = max(own, theirs) + 1
        if theirs >= own:
            for _ in range(int(memory["tokens"] / self.options.spend + self.rng.random())):
                memory["tokens"] -= self._gossip()

    def _gossip(self) -> bool:
        """False if there is no neighbour to send to."""
        since = self.time - 2 * self.settings.schedule.period
        if neighbours := [device for device, time in self.memory["heard"].items() if time >= since]:
            self.send(self.rng.choice(neighbours), model=self.weights, trainings=self.memory["trainings"])
        return bool(neighbours)
