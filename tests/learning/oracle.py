"""The learner as the manual words it: one event at a time, one message at a time, in float64, by autograd.

It shares only the starting point with the real one: first weights, data split and random batches.
"""

import numpy as np
import torch
from torch.nn import functional

from bridge.support import seeds
from learner.algorithms import hypernetwork


def pw(x, p):
    return x.sign() * x.abs() ** p


def power_of(network):
    signal, rest = network[:16], network[16:]
    for layer, (inputs, outputs) in enumerate([(16, 64), (64, 64), (64, 64), (64, 16)]):
        weights, bias, rest = rest.tensor_split([inputs * outputs, (inputs + 1) * outputs])
        signal = signal @ weights.view(inputs, outputs) + bias
        signal = signal.relu() if layer < 3 else signal
    return signal[8:].softmax(0) @ torch.arange(1, 16, 2, dtype=torch.float64)


class Device:
    def __init__(self, settings, first_weights, network):
        self.scale, power = settings.hyperprism.scale, settings.hyperprism.power
        self.scale, power = (1.0, 1.0) if settings.learning.algorithm == "dpsgd" else (self.scale, power)
        self.network = network if power == "adaptive" else None
        self.p = power_of(network) if power == "adaptive" else power
        self.z = self.scale * pw(first_weights / self.scale, self.p)
        self.model, self.degree, self.inbox = first_weights, 0, []

    def weights(self, p):
        return self.scale * pw(self.z / self.scale, 1 / p)


def oracle(settings, workload, dataset, reports):
    """Every device's model, and (time, device, message, weight, share) for each message merged."""
    learning = settings.learning
    images = torch.tensor(dataset.train_images).flatten(1).double() / 255
    labels = torch.tensor(dataset.train_labels).long()
    networks = hypernetwork.initial(settings.seed, len(workload.samples))
    devices = [Device(settings, workload.model.initial, network) for network in networks]
    sent, merges = {}, []

    def loss(w, batch):
        return functional.cross_entropy(images[batch] @ w[:7840].view(10, 784).T + w[7840:], labels[batch])

    def train(number, cycle):
        device, own = devices[number], workload.samples[number]
        rng = seeds.stream(settings.seed, "batch", number, cycle)
        for step in range(learning.local_steps if len(own) else 0):
            batch = own[rng.integers(len(own), size=learning.batch_size)]
            if step == 0 and device.network is not None:
                network = device.network.clone().requires_grad_()
                loss(device.weights(power_of(network)), batch).backward()
                device.network = device.network - settings.hyperprism.hypernetwork_rate * network.grad
            w = device.weights(device.p).requires_grad_()
            loss(w, batch).backward()
            device.z = device.z - learning.learning_rate * w.grad
        sent[number, cycle] = device.z, device.degree

    def merge(number, time, true_degrees):
        device, newest, segments = devices[number], {}, settings.transport.segments
        for mail in sorted(device.inbox, key=lambda mail: mail["created_at"]):
            if mail["at"] <= time and time - mail["created_at"] <= settings.schedule.oldest:
                newest[mail["sender"], mail["cycle"] % segments] = mail
        device.inbox = [mail for mail in device.inbox if mail["at"] > time]
        mixed = device.z.clone()
        masks = {key: coordinates(mail, sent[mail["sender"], mail["cycle"]][0]) for key, mail in newest.items()}
        count = sum(masks.values(), torch.zeros_like(mixed))
        for key, mail in sorted(newest.items()):
            (z, degree), sender, here = sent[mail["sender"], mail["cycle"]], mail["sender"], masks[key]
            true = round(true_degrees.count(sender) / segments)
            weights = 1 / (1 + count.clamp(min={"metropolis": degree, "oracle": true, "uniform": 0}[learning.mixing]))
            weights *= 0.5 ** ((time - mail["created_at"]) / (learning.half_life or np.inf))
            mixed += weights * (z - device.z) * here
            if here.any():
                merges.append((time, number, mail["message"], float(weights[here].mean()), float(here.double().mean())))
        device.z, device.degree = mixed, round(sum(float(mask.double().mean()) for mask in masks.values()))
        if device.network is not None:
            device.p = power_of(device.network)
        device.model = device.weights(device.p)

    def coordinates(mail, z):
        count = settings.transport.segments
        segment = (mail["sender"] * max(1, count // len(devices)) + mail["cycle"]) % count
        order, size = np.arange(segment * len(z) // count, (segment + 1) * len(z) // count), 4
        if learning.compression == "top-k":
            largest = np.argsort(-z.abs().numpy()[order])[: round(learning.top_k * -(-len(z) // count))]
            order, size = np.sort(order[largest]), 6
        if mail["outcome"] != "delivered":
            arrived = np.array([letter == "+" for letter in mail["frames"]])
            first = 16 + size * np.arange(len(order))
            frame_bytes = settings.transport.frame_bytes
            order = order[arrived[first // frame_bytes] & arrived[(first + size - 1) // frame_bytes]]
        return torch.zeros(len(z), dtype=torch.bool).index_fill(0, torch.tensor(order), True)

    for report in reports:
        messages = {row["message"]: row for row in report.tables["messages"].to_pylist()}
        for row in report.tables["deliveries"].to_pylist():
            at = row["arrived_at"] or (row["heard_at"] if learning.partial_merge else None)
            if at is not None:
                devices[row["receiver"]].inbox.append(messages[row["message"]] | row | {"at": at})
        for event in report.tables["events"].to_pylist():
            if event["kind"] == "prepare":
                train(event["device"], event["cycle"])
            else:
                merge(event["device"], event["time"], report.tables["links"]["receiver"].to_pylist())
    return torch.stack([device.model for device in devices]), merges
