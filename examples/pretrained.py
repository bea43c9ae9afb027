"""Only the head of a pretrained network crosses the radio: pip install timm; python pretrained.py"""

import timm
import torch
from torch.nn import functional

import hyperprism


class Pretrained(torch.nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        # A frozen layer that is left in evaluation mode stays so, and its batch norm keeps its statistics.
        self.body = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).requires_grad_(False).eval()
        self.body.to(memory_format=torch.channels_last)
        self.head = torch.nn.Linear(self.body.num_features, classes)
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.body.pretrained_cfg[name]).view(3, 1, 1), persistent=False)

    def forward(self, images):
        # The network was trained on 224 by 224 pixels. Fewer are a compromise with the speed of a CPU.
        images = functional.interpolate((images - self.mean) / self.std, 96, mode="bilinear")
        return self.head(self.body(images.contiguous(memory_format=torch.channels_last)))


SETTINGS = {
    "learning.model": Pretrained,
    "learning.precision": "bfloat16",
    "rounds": 20,
    "learning.decay_cycles": 20,
    "evaluation.every": 20,
    "evaluation.samples": 1000,
}

if __name__ == "__main__":
    run = hyperprism.run("cifar50", SETTINGS)
    print(f"accuracy {run.summary['final_accuracy']:.1%}, {run.metrics['bytes_on_air'].sum() / 1e6:.1f} MB on the air")
