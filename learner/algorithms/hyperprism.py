"""HyperPrism (Du, Chen, Yang, Li and Kong 2024): mirror descent, mixed in the mirror space, with adaptive powers."""

from functools import cached_property

import torch
from torch import Tensor

from learner.algorithms import hypernetwork
from learner.algorithms.base import Algorithm, Gradient, Inbox, Lossy, State
from learner.models.model import DECISION, REPRESENTATION
from learner.models.optimiser import step_size

# So many values are mapped at a time, which keeps the copies in float64 small.
MAPPED_AT_ONCE = 2**22


class HyperPrism(Algorithm):
    """The mirror point z is the state. With the weight scale s and pw(x, p) = sign(x) |x|^p, the model is read out as
    w = s pw(z / s, 1 / p), with one power p for each part of the model. s is one number, or each tensor's own.

    prepare, `local_steps` times:   z_i <- z_i - eta g_i(w_i),   then send z_i
    merge:                          z_i <- a_ii z_i + sum_j a_ij z_j,   p_i <- HN_i(v_i)

    z is not mapped anew when p changes. The hypernetwork HN_i takes one step a cycle, from the cycle's first gradient.

    With drift correction each step also subtracts d_i, and a merge takes
    d_i <- (1 - forgetting) d_i + drift_gain (z_i before - z_i after) / local_steps.
    Under "mix-then-step" the message is z_i before training, and the training's change is added after the merge.
    """

    _dtype = torch.float32

    def init(self, weights: Tensor) -> State:
        state: State = {}
        if (power := self.settings.hyperprism.power) == "adaptive":
            state["hypernetwork"] = hypernetwork.initial(self.settings.seed, len(weights), weights.dtype).to(weights)
            state["p"] = hypernetwork.powers(state["hypernetwork"])
            if self.settings.hyperprism.gradient_input:
                state["sketch"] = weights.new_zeros(len(weights), hypernetwork.EMBEDDING)
        else:
            state["p"] = weights.new_full((len(weights), hypernetwork.PARTS), power)
        self._dtype = weights.dtype
        state["z"] = z = self._mirror_points(weights, state["p"], weights.dtype)
        own = self.settings.hyperprism
        wanted = {"drift": own.drift_gain > 0, "pending": own.order == "mix-then-step"}
        return state | {name: torch.zeros_like(z) for name, needed in wanted.items() if needed}

    def _mirror_points(self, weights: Tensor, powers: Tensor, dtype: torch.dtype) -> Tensor:
        """In float64 if a large power takes small weights below what `dtype` holds."""
        z, limits = torch.empty_like(weights, dtype=dtype), torch.finfo(dtype)
        negligible = 1e-6 * self._scale if isinstance(self._scale, Tensor) else 0
        step = max(1, MAPPED_AT_ONCE // weights.shape[1])
        for w, p, place in zip(weights.split(step), powers.split(step), z.split(step), strict=True):
            place[:] = exact = self.raise_to(w.double(), p.double())
            fits = ((exact.abs_() >= limits.tiny) | (w.abs() <= negligible)) & (exact <= limits.max)
            if dtype != torch.float64 and not fits.all():
                return self._mirror_points(weights, powers, torch.float64)
        return z

    @cached_property
    def _scale(self) -> Tensor | float:
        scale = self.settings.hyperprism.scale
        return self._tensor_scales() if scale == "auto" else scale

    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        z, p = state["z"][devices], state["p"][devices]
        correction = self._correction(state, devices, grad) if "drift" in state else None
        for step in range(self.settings.learning.local_steps):
            w = self.read_out(z, p)
            g = grad(w)
            if step == 0 and "hypernetwork" in state:
                self._teach(state, devices, g, self.power_gradients(g, w, z, p))
            self._local_step(z, g, w)
            if correction is not None:
                z.sub_(correction)
        if "pending" in state:
            state["pending"][devices] = z - state["z"][devices]
            return state["z"][devices]
        state["z"][devices] = z
        return z

    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        own, weights, before = self.settings.hyperprism, self.mixing_weights(inbox), state["z"][devices]
        z = inbox.mix(before, weights)
        if "drift" in state:
            gain = own.drift_gain / self.settings.learning.local_steps
            state["drift"][devices] = (1 - own.forgetting) * state["drift"][devices] + gain * (before - z)
        if "pending" in state:
            z = z + state["pending"][devices]
            state["pending"][devices] = 0
        state["z"][devices] = z
        if "hypernetwork" in state:
            state["p"][devices] = hypernetwork.powers(state["hypernetwork"][devices], _sketches(state, devices))
        return weights

    def _correction(self, state: State, devices: Tensor, grad: Gradient) -> Tensor:
        """d is a learning rate times a gradient, so it shrinks and grows with the learning rate's schedule."""
        learning = self.settings.learning
        if learning.schedule != "constant" or learning.warmup_cycles:
            sizes = ((step_size(learning, now), step_size(learning, before)) for now, before in grad.rounds)
            ratios = state["drift"].new_tensor([now / before if before else 0.0 for now, before in sizes])
            state["drift"][devices] *= ratios[:, None]
        return state["drift"][devices]

    def _teach(self, state: State, devices: Tensor, g: Tensor, power_gradients: Tensor) -> None:
        """The step is taken at the input that gave the present powers. The next ones come from this gradient."""
        networks, rate = state["hypernetwork"][devices], self.settings.hyperprism.hypernetwork_rate
        state["hypernetwork"][devices] = hypernetwork.step(networks, _sketches(state, devices), power_gradients, rate)
        if "sketch" in state:
            state["sketch"][devices] = hypernetwork.sketch(g)

    def model(self, state: State, devices: Tensor) -> Tensor:
        return self.read_out(state["z"][devices], state["p"][devices])

    def compress(self, state: State, devices: Tensor, messages: Tensor, lossy: Lossy) -> Tensor:
        """Most of z would round to 0, so w is what is rounded, and the header's two powers take it back to z."""
        p = state["p"][devices]
        return self.raise_to(lossy(self.read_out(messages, p)).to(messages.dtype), p)

    def metrics(self, state: State) -> dict[str, Tensor]:
        names = {REPRESENTATION: "power_representation", DECISION: "power_decision"}
        return {names[part]: state["p"][:, part] for part, _ in self.parts}

    def read_out(self, z: Tensor, p: Tensor) -> Tensor:
        return self.raise_to(z, 1 / p.to(z.dtype)).to(self._dtype)

    def raise_to(self, x: Tensor, exponents: Tensor) -> Tensor:
        """s pw(x / s, exponent), each part with its own exponent."""
        result = x.abs().div_(self._scale)
        for part, span in self.parts:
            if isinstance(self._scale, Tensor):
                # This is twice as fast as pow, and loses a digit. The paper's form is kept exact.
                result[:, span].log2_().mul_(exponents[:, part, None]).exp2_()
            else:
                result[:, span].pow_(exponents[:, part, None])
        return result.mul_(self._scale).copysign_(x)

    def power_gradients(self, g: Tensor, w: Tensor, z: Tensor, p: Tensor) -> Tensor:
        """dloss/dp = sum over the part of -g w ln|z / s| / p^2, where a z of 0 adds nothing."""
        logs = z.abs().div_(self._scale).clamp_(min=torch.finfo(z.dtype).tiny).log_()
        terms = logs.mul_(g).mul_(w)
        sums = torch.zeros_like(p)
        for part, span in self.parts:
            sums[:, part] -= terms[:, span].sum(1)
        return sums / p**2


def _sketches(state: State, devices: Tensor) -> Tensor | float:
    return state["sketch"][devices] if "sketch" in state else 0.0
