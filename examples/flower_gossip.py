"""A Flower client learns by gossip over the radio: pip install flwr; python flower_gossip.py"""

import torch
from flwr.client import NumPyClient

import hyperprism


class FlowerClient(NumPyClient):
    """It knows nothing of the testbed, and would run under a Flower server as it is."""

    def __init__(self, net, trainloader):
        self.net, self.trainloader = net, trainloader

    def get_parameters(self, config):
        return [values.cpu().numpy() for values in self.net.state_dict().values()]

    def fit(self, parameters, config):
        self.net.load_state_dict(dict(zip(self.net.state_dict(), map(torch.tensor, parameters), strict=True)))
        optimiser = torch.optim.SGD(self.net.parameters(), lr=config["lr"])
        for images, labels in self.trainloader:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(self.net(images), labels).backward()
            optimiser.step()
        return self.get_parameters({}), len(self.trainloader.dataset), {}


class FlowerGossip(hyperprism.Protocol):
    """The merge with the neighbours takes the place of Flower's server."""

    def on_start(self):
        self.memory["inbox"] = []

    def on_receive(self, message):
        self.memory["inbox"].append(message)

    def on_tick(self):
        self.merge(self.memory["inbox"])
        self.memory["inbox"] = []
        client = FlowerClient(self.model, self.batches())
        fitted, _, _ = client.fit(client.get_parameters({}), {"lr": self.settings.learning.learning_rate})
        self.model.load_state_dict(dict(zip(self.model.state_dict(), map(torch.tensor, fitted), strict=True)))
        self.send(model=self.weights)


if __name__ == "__main__":
    run = hyperprism.run("adhoc50", {"learning.algorithm": FlowerGossip})
    print(f"accuracy {run.summary['final_accuracy']:.2%}, in {run.folder}")
