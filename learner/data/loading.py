"""From the settings under [data] to a data set."""

from learner.data import user_data
from learner.data.dataset import Dataset
from learner.data.downloads import Unavailable
from learner.registry import DATASETS
from learner.settings import LOSSES, Data, Learning


def load(data: Data, learning: Learning | None = None) -> tuple[Dataset, list[str]]:
    """The data set, and notices for the user."""
    learning = learning or Learning()
    try:
        dataset = DATASETS[data.dataset].load()() if data.dataset in DATASETS else user_data.load(data, learning)
        notices = []
    except Unavailable as error:
        if data.dataset != "mnist" or data.fallback != "mnist-5k":
            raise
        dataset = DATASETS["mnist-5k"].load()()
        notices = [f"{error} This run uses mnist-5k instead, and its accuracy is not that of mnist."]
    dataset = dataset.for_validation(data.validation) if data.validation else dataset
    if data.normalise:
        # A loss of the user's own may depend on the targets' units.
        dataset = dataset.normalised(targets=LOSSES.get(learning.loss) == "regression")
    return dataset.with_test_set_read(), [*notices, *dataset.notices]
