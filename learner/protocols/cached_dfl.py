"""Cached-DFL (Wang, Xiong, Cao, Li and Liu 2025): carry other devices' models, and pass them on at each contact."""

import torch

from learner.protocols.base import Message, Protocol


class CachedDFL(Protocol):
    """
    each tick:    drop cached models older than `stale_after` periods,
                  x <- the mean of x and the cached models, weighted by their samples,   then train
    at a contact: send x and the cache
    on a model:   keep the newest of each origin, and of those the newest `cache_size`

    A contact is a beacon from a device that has not been sent to since the last training.
    """

    def on_start(self) -> None:
        self.memory.update(cache={}, served={}, waiting={}, trained_at=None)
        self.set_timer(self.rng.uniform(0, self.options.beacon), "beacon")

    def on_tick(self) -> None:
        cached = self._fresh()
        samples = torch.tensor([self.samples, *(each["samples"] for each in cached)]).to(self.weights)
        if samples.any():
            shares = samples / samples.sum()
            self.weights = shares @ torch.stack([self.weights, *(each["model"] for each in cached)])
            for message, share in zip(cached, shares[1:].tolist(), strict=True):
                self.used(message, share)
        self.record("cached", len(cached))
        self.train()
        self.memory.update(served={}, trained_at=self.time)

    def on_receive(self, message: Message) -> None:
        memory = self.memory
        if message.sender not in memory["served"]:
            memory["waiting"][message.sender] = self.time
        if "model" in message and (origin := message["origin"]) != self.device:
            known = memory["cache"].get(origin)
            if known is None or message["trained_at"] > known["trained_at"]:
                newest = sorted((memory["cache"] | {origin: message}).values(), key=lambda each: -each["trained_at"])
                memory["cache"] = {each["origin"]: each for each in newest[: self.options.cache_size]}

    def on_timer(self, name: str) -> None:
        memory = self.memory
        self.set_timer(self.rng.uniform(0.5, 1.5) * self.options.beacon, "beacon")
        if not memory["waiting"] or memory["trained_at"] is None:
            self.send()
            return
        memory.update(served=memory["served"] | memory["waiting"], waiting={})
        self.send(model=self.weights, origin=self.device, trained_at=memory["trained_at"], samples=self.samples)
        for message in self._fresh():
            self.send(**{name: message[name] for name in ("model", "origin", "trained_at", "samples")})

    def _fresh(self) -> list[Message]:
        oldest = self.time - self.options.stale_after * self.settings.schedule.period
        return [each for each in self.memory["cache"].values() if each["trained_at"] >= oldest]
