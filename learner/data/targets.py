"""From the targets of a user's data to the numbers of classes, or to the values of a regression."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from learner.data.dataset import Dataset

MAX_CLASSES = 1_000
# So many different numbers are more likely a quantity than names of classes.
SUSPICIOUS_CLASSES = 20
TO_REGRESS = 'To predict a quantity, set learning.loss = "mse".'


def with_targets(dataset: Dataset, task: str | None, drawn: bool) -> Dataset:
    """The labels of `dataset` are still rows of the user's values. What is wrong with them raises ValueError.

    `drawn` says that the test set is a share of the rows, in which a rare label may end up by chance.
    """
    train, test = dataset.train_labels, dataset.test_labels
    numeric = {part.dtype.kind in "biuf" for part in (train, test)}
    if len(numeric) > 1 or train.shape[1] != test.shape[1]:
        raise ValueError("the targets of the training set and those of the test set are not of one kind.")
    values, numbers = np.concatenate([train, test]), numeric.pop()
    whole = numbers and bool((values % 1 == 0).all())
    if task is None and whole:
        raise ValueError(
            "the targets are whole numbers, which could be classes or quantities. Set learning.task to "
            '"classification" or "regression".'
        )
    if task == "regression" or (task is None and numbers):
        if not numbers:
            raise ValueError(f"regression needs numbers as targets, not text such as {str(values[0, 0])!r:.60}.")
        if (train == train[0]).all():
            raise ValueError("the target has one value throughout the training set, so there is nothing to learn.")
        return replace(
            dataset, train_labels=train.astype(float), test_labels=test.astype(float), classes=train.shape[1]
        )

    if train.shape[1] > 1:
        raise ValueError(f"each sample has {train.shape[1]} targets, and classification takes one. {TO_REGRESS}")
    if numbers and not whole:
        raise ValueError(f"the targets hold numbers that are not whole, so they cannot name classes. {TO_REGRESS}")
    classes, labels = np.unique(values.ravel().astype(np.int64 if numbers else str), return_inverse=True)
    advice = f" {TO_REGRESS}" * numbers
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(f"it has {len(classes):,} different labels, and must have 2 to {MAX_CLASSES:,}.{advice}")
    train, test = np.split(labels, [len(train)])
    doubts = [
        f"the label {classes[label].item()!r} is in the test set only.{advice}"
        for label in np.setdiff1d(test, train)[:1]
    ]
    if doubts and not drawn:
        raise ValueError(doubts[0])
    if dataset.columns:
        dataset = replace(dataset, columns=dataset.columns | {"outputs": classes.tolist()})
        if numbers and len(classes) > SUSPICIOUS_CLASSES:
            doubts = [f"the target's {len(classes)} different numbers are taken for classes.{advice}"]
    notices = (*dataset.notices, *(f"{Path(dataset.name).name}: {doubt}" for doubt in doubts))
    return replace(dataset, train_labels=train, test_labels=test, classes=len(classes), notices=notices)
