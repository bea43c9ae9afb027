"""FedAvg (McMahan et al. 2017), whose round all methods with a server share, and FedProx (Li et al. 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bridge.contract.plan import DOWN
from bridge.support import seeds
from learner.algorithms import optimisers
from learner.algorithms.base import Algorithm, Gradient, Inbox, State
from learner.algorithms.optimisers import Objective
from learner.messaging.aggregation import aggregate


@dataclass(frozen=True)
class Updates:
    """A row for each upload: d_i, and from its header n_i and K_i."""

    devices: Tensor
    rows: Tensor

    @property
    def d(self) -> Tensor:
        return self.rows[:, :-2]

    @property
    def samples(self) -> Tensor:
        return self.rows[:, -2]

    @property
    def steps(self) -> Tensor:
        return self.rows[:, -1:]

    def only(self, which: Tensor) -> "Updates":
        return Updates(self.devices[which], self.rows[which])


class FedAvg(Algorithm):
    """
    down:     the server sends w
    device:   from x = w, K steps on its objective,   then send d_i = x - w
    server:   w <- w + the mean of the d_i that arrived, weighted by p_i, the device's share of the samples

    The server's state is "w" and "told", its last message as devices decode it. A device's is its row of "heard", the
    last message that reached it, and of "pending", its last upload.

    Methods with more state change it by the same upload at both ends: the server in `absorb` as it merges the upload,
    and the device in `commit` once a later download has told it so. A lost upload changes neither.
    """

    beside: tuple[str, ...] = ()
    """The server's vectors that go down beside w."""

    def init(self, weights: Tensor) -> State:
        server = {"w": weights[0].clone()} | {name: torch.zeros_like(weights[0]) for name in self.beside}
        told = torch.stack(list(server.values()))
        pending = weights.new_zeros(len(weights), weights.shape[1] + 2)
        return server | {"told": told, "heard": told.repeat(len(weights), 1, 1), "pending": pending}

    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        if exchange == DOWN:
            return torch.cat([state[name] for name in ("w", *self.beside)])[None]
        return torch.stack(
            [self._upload(state, device, grad.alone(row)) for row, device in enumerate(devices.tolist())]
        )

    def sent(self, state: State, devices: Tensor, exchange: int, messages: Tensor) -> None:
        if exchange == DOWN:
            state["told"] = messages.view_as(state["told"]).clone()
        else:
            state["pending"][devices] = messages

    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        if exchange == DOWN:
            pending = Updates(devices, state["pending"][devices])
            self.commit(state, pending.only((inbox.acknowledged > 0) & (pending.samples > 0)))
            state["heard"][devices[inbox.receivers]] = inbox.values.view(-1, *state["told"].shape)
            return torch.ones_like(inbox.ages)
        arrived = Updates(inbox.senders, inbox.values)
        weights, trained = torch.zeros_like(arrived.samples), arrived.samples > 0
        if trained.any():
            updates = arrived.only(trained)
            weights[trained] = self._sizes(updates) / self._sizes(updates).sum()
            if inbox._coverage:
                none = torch.zeros_like(state["w"])[None]
                state["w"] += (
                    inbox._robustly(none, weights, votes=False) if inbox._robust else inbox.mix(none, weights)
                )[0]
            elif self.settings.learning.aggregation == "mean":
                state["w"] += weights[trained] @ updates.d
            else:
                none = torch.zeros_like(state["w"])
                change, weights[trained] = aggregate(
                    self.settings.learning, none, updates.d, None, weights[trained], votes=False
                )
                state["w"] += change
            self.absorb(state, updates)
        return weights

    def model(self, state: State, devices: Tensor) -> Tensor:
        return state["w"].where(devices[:, None] == self.settings.server.device, state["heard"][devices, 0])

    def objective(self, state: State, device: int, loss: Gradient, steps: int) -> Objective:
        return Objective(loss)

    def over_all(self, rows: Tensor, updates: Updates) -> Tensor:
        """sum p_i rows_i, where the p_i of all devices with data add up to 1."""
        sizes = self._sizes(updates) / (self.samples / self.population if self._by_samples else 1)
        return (sizes[:, None] * rows).sum(0) / self.population

    def absorb(self, state: State, updates: Updates) -> None:
        """The rest of the server's rule, after w has taken the weighted updates."""

    def commit(self, state: State, updates: Updates) -> None:
        """The devices' rule. "heard" still holds the message that they trained from."""

    @property
    def _by_samples(self) -> bool:
        return self.settings.federated.weighting == "samples"

    def _sizes(self, updates: Updates) -> Tensor:
        return updates.samples if self._by_samples else torch.ones_like(updates.samples)

    def _upload(self, state: State, device: int, loss: Gradient) -> Tensor:
        learning, options = self.settings.learning, self.settings.federated
        samples, cycle, w = len(loss.held[0]), loss.cycles[0], state["heard"][device, 0]
        if not samples:
            return torch.zeros_like(state["pending"][device])
        steps = self.settings.steps_for(samples)
        eta = learning.learning_rate * options.step_decay**cycle
        x, objective = w[None].clone(), self.objective(state, device, loss, steps)
        task = x, objective, steps, eta, learning
        if self._local_optimiser:
            # What it has gathered belongs to a model that the download has replaced.
            self._local_optimiser.begin(loss, afresh=True, factor=options.step_decay**cycle)
            for _ in range(steps):
                self._local_step(x, objective.gradient(x), x)
        elif not self.settings.second_order:
            x = optimisers.sgd(*task)
        else:
            probes = seeds.stream(self.settings.seed, "probes", device, cycle)
            x = optimisers.adahessian(*task, self.settings.adahessian, probes)
        return torch.cat([x[0] - w, w.new_tensor([samples, steps])])


class FedProx(FedAvg):
    """FedAvg with (mu / 2) |x - w|^2 added to each device's loss."""

    def objective(self, state: State, device: int, loss: Gradient, steps: int) -> Objective:
        mu = self.settings.fedprox.mu
        return Objective(loss, mu, -mu * state["heard"][device, 0])
