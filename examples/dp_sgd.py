"""Gossip with DP-SGD by Opacus: pip install opacus; python dp_sgd.py"""

import torch
from opacus import GradSampleModule
from opacus.accountants import RDPAccountant
from opacus.optimizers import DPOptimizer
from opacus.utils.uniform_sampler import UniformWithReplacementSampler

import hyperprism


class PrivateGossip(hyperprism.Protocol):
    class Settings(hyperprism.Settings):
        noise: float = 2.0
        clip: float = 1.0
        sample_rate: float = 0.05
        delta: float = 1e-5

    def on_start(self):
        own, memory = self.options, self.memory
        GradSampleModule(self.model)  # It adds hooks that keep each sample's gradient.
        plain = torch.optim.SGD(self.model.parameters(), lr=self.settings.learning.learning_rate)
        expected = max(1, round(own.sample_rate * self.samples))
        optimiser = DPOptimizer(plain, noise_multiplier=own.noise, max_grad_norm=own.clip, expected_batch_size=expected)
        accountant = RDPAccountant()
        optimiser.attach_step_hook(accountant.get_optimizer_hook_fn(own.sample_rate))
        memory.update(inbox=[], optimiser=optimiser, accountant=accountant)

    def on_receive(self, message):
        self.memory["inbox"].append(message)

    def on_tick(self):
        self.merge(self.memory["inbox"])
        self.memory["inbox"] = []
        if self.samples:
            # The accountant's bound holds for Poisson sampling, so the batches come from Opacus's sampler.
            rate, steps = self.options.sample_rate, self.settings.learning.local_steps
            poisson = UniformWithReplacementSampler(num_samples=self.samples, sample_rate=rate, steps=steps)
            for inputs, targets in self.batches(sampler=poisson):
                self.memory["optimiser"].zero_grad()
                torch.nn.functional.cross_entropy(self.model(inputs), targets).backward()
                self.memory["optimiser"].step()
            self.record("epsilon", self.memory["accountant"].get_epsilon(self.options.delta))
        self.send(model=self.weights)


if __name__ == "__main__":
    run = hyperprism.run("adhoc50", {"learning.algorithm": PrivateGossip})
    print(run.metrics[["round", "accuracy", "epsilon"]].tail(1).to_string(index=False), "\nin", run.folder)
