"""A run's trained models as modules. Importing this loads torch."""

import numbers

import torch

from bridge.support import plugins
from bridge.support.errors import InputError
from hyperprism.config import inputs, trust
from hyperprism.scenario import absolute
from hyperprism.storage.reader import RunReader
from learner import planning
from learner.models.building import build
from learner.models.model import Model, Options
from learner.models.saved import saved_models
from learner.settings import LearnerSettings


def module_of(run: RunReader, device: int | None) -> torch.nn.Module:
    if not (file := run.folder / "models.pt").is_file():
        raise InputError(f"{run.folder} has no models.pt, which a run that learns writes when it is complete.")
    tree = absolute(run.settings, run.folder)
    if untrusted := trust.refused(inputs.code({"data": tree["data"], "learning": tree["learning"]})):
        raise trust.Untrusted(untrusted, tree)
    settings: LearnerSettings = run.scenario.model_validate(tree)
    form = run.summary.get("inputs")
    shape, outputs, whole = (form["shape"], form["outputs"], form["whole"]) if form else planning.sample_form(settings)

    def built(seed: int) -> Model:
        return build(settings.learning.model, tuple(shape), outputs, Options(seed, integers=whole))

    with plugins.blaming(settings.learning.model):
        rows = saved_models(file, model := built(settings.seed), lambda: built(settings.seed))
    device = settings.server.device if device is None else device
    if not (isinstance(device, numbers.Integral) and 0 <= device < len(rows)):
        raise InputError(f"The run has the devices 0 to {len(rows) - 1}, and none numbered {device!r}.")
    module = model.separate_module()
    model.load(module, rows[device])
    for layer in module.modules():
        # These are the testbed's own, and would tie the module to it.
        vars(layer).pop("train", None)
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            vars(layer).pop("forward", None)
    return module.eval()
