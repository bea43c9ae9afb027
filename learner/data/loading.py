"""From the settings under [data] to a data set in memory."""

from learner.data import user_data
from learner.data.dataset import Dataset
from learner.data.downloads import Unavailable
from learner.registry import DATASETS
from learner.settings import Data


def load(data: Data) -> tuple[Dataset, list[str]]:
    """The data set, and notices for the user."""
    try:
        dataset, notices = _named(data.dataset), []
    except Unavailable as error:
        if data.dataset != "mnist" or data.fallback != "mnist-5k":
            raise
        dataset = _named("mnist-5k")
        notices = [f"{error} This run uses mnist-5k instead, and its accuracy is not that of mnist."]
    dataset = dataset.for_validation(data.validation) if data.validation else dataset
    return dataset.normalised() if data.normalise else dataset, [*notices, *dataset.notices]


def _named(name: str) -> Dataset:
    return DATASETS[name].load()() if name in DATASETS else user_data.load(name)
