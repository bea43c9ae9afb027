"""A user's table as a data set: which columns count, and what becomes of missing values, text and constants."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.support.errors import InputError
from bridge.support.headers import listed, plain
from bridge.support.input_file import some
from learner.data.dataset import Dataset, held_out
from learner.data.sheet import MAX_CELLS, NO_NAME, Sheet
from learner.data.targets import with_targets
from learner.settings import Data

MAX_CATEGORIES = 200
Columns = dict[tuple[str, str], NDArray[Any]]
"""Numbers or names, by the setting that gives the column its role and by its title."""
Spellings = dict[tuple[str, str], dict[str, str]]
"""For each column of names, how each is spelled in both files."""


def load(data: Data, task: str | None) -> Dataset:
    sheets = [Sheet(Path(file), data) for file in (data.dataset, data.test) if file]
    first, file = sheets[0], sheets[0].file
    roles = _roles(first, data)
    may_be_text = ("features",) if task == "regression" else ("features", "target")
    _check_text(first, roles, may_be_text, data)
    as_names: Spellings = {
        (role, title): {}
        for role, title in roles
        if role == "owner" or (role in may_be_text and first.is_text(first.place(title, f"data.{role}")))
    }
    parts = [_columns(first, roles, as_names, data)]
    parts += [_columns(sheet, [key for key in roles if key[0] != "time"], as_names, data) for sheet in sheets[1:]]
    met = set[str]().union(*(sheet.met for sheet in sheets))
    if unmet := [repr(value) for value in data.missing_values if value.strip().lower() not in met]:
        file.tell(f"no column that is used holds {some(unmet)} of data.missing_values.")
    if len(parts) == 1:
        owners = _only(parts[0], "owner")
        held = held_out(len(parts[0][roles[0]]), owners, data.test_share, "test_share", _only(parts[0], "time"))
        parts = [{key: values[rows] for key, values in parts[0].items()} for rows in (~held, held)]
    train, test = parts
    inputs, names = _inputs(first, train, test)
    targets = [np.column_stack([values for (role, _), values in part.items() if role == "target"]) for part in parts]
    dataset = Dataset(
        data.dataset, inputs[0], targets[0], inputs[1], targets[1], {},
        train_owners=_only(train, "owner"), test_owners=_only(test, "owner"), times=_only(train, "time"),
        columns={"inputs": names, "outputs": [title for role, title in roles if role == "target"]},
    )  # fmt: skip
    if data.owner and data.partition != "owner":
        file.tell(
            f'the rows are split by data.partition = "{data.partition}". To split them by owner, set it to "owner".'
        )
    notices = [
        notice.removeprefix(f"{each.file.path.parent}/") for each in sheets for notice in each.file.notices.values()
    ]
    try:
        return with_targets(replace(dataset, notices=tuple(notices)), task, drawn=not data.test).fingerprinted()
    except ValueError as error:
        raise file.error(str(error)) from None


def _roles(sheet: Sheet, data: Data) -> list[tuple[str, str]]:
    """The role and the title of each column that is used, beginning with the targets."""
    if not data.target:
        columns = listed(sheet.titles) if sheet.has_titles else f'no titles, but "column 1" to "{sheet.titles[-1]}"'
        raise sheet.file.error(f"data.target must name the column to predict. There are {columns}.")
    given = {"target": data.target, "owner": [data.owner or ""], "time": [data.time or ""], "features": data.features}
    roles = [(role, sheet.place(title, f"data.{role}")) for role in given for title in given[role] if title]
    places = [place for role, place in roles if role in ("target", "features")]
    if twice := [place for place in places if places.count(place) > 1]:
        raise InputError(f"data.target and data.features name the column {sheet.titles[twice[0]]!r} twice.")
    if not data.features:
        taken = {place for _, place in roles}
        others = [place for place, title in enumerate(sheet.titles) if title and place not in taken]
        text = [place for place in others if sheet.is_text(place)]
        numeric = sorted(
            set(others) - set(text), key=lambda place: (plain(sheet.titles[place]) * sheet.has_titles, place)
        )
        roles += [("features", place) for place in numeric]
        used, unused = (_listed([sheet.titles[place] for place in each]) for each in (numeric, text))
        rest = f" This leaves out {unused}, as text is used only if it is named there." * bool(text)
        sheet.file.tell(f"data.features is not set, so all columns of numbers are used: {used}.{rest}")
    return [(role, sheet.titles[place]) for role, place in roles]


def _check_text(sheet: Sheet, roles: list[tuple[str, str]], may_be_text: tuple[str, ...], data: Data) -> None:
    for title in data.text:
        own = {role for role, other in roles if other == sheet.titles[sheet.place(title, "data.text")]}
        if numeric := own - {"owner", *may_be_text}:
            raise InputError(f"data.text has {title!r}, but as data.{min(numeric)} that column cannot be text here.")
        if data.features and not own:
            sheet.file.tell(f"data.text has {title!r}, which is not used, since data.features does not name it.")


def _listed(titles: list[str]) -> str:
    """No title is left out, since it may be an id. Those that differ only in their numbers are counted."""
    series: dict[str, list[str]] = {}
    for title in titles:
        series.setdefault(re.sub(r"\d+", "0", title), []).append(title)
    return ", ".join(
        f"{len(each):,} like {each[0]!r}" if len(each) > 5 else ", ".join(map(repr, each)) for each in series.values()
    )


def _columns(sheet: Sheet, roles: list[tuple[str, str]], as_names: Spellings, data: Data) -> Columns:
    """Without the rows that `data.missing` drops. A feature that is still missing is NaN or ""."""
    columns, dropped = Columns(), np.zeros(len(sheet.lines), bool)
    for key in roles:
        role, place = key[0], sheet.place(key[1], f"data.{key[0]}")
        if key in as_names:
            # Unless missing values are dealt with, NA in a feature is a category of its own, which misleads no model.
            values = sheet.names(place, as_names[key], role == "features" and data.missing == "refuse")
            absent = values == ""
        else:
            try:
                values = sheet.seconds(place, data.start, data.time_unit) if role == "time" else sheet.quantities(place)
            except InputError as error:
                advice = " If the value means a missing one, add it to data.missing_values."
                advice += " If the column holds text, name it in data.text." * (role != "time")
                raise InputError(f"{error}{advice * ('is not a' in str(error))}") from None
            absent = np.isnan(values)
        columns[key], fillable = values, role == "features"
        # A column that is empty throughout is left out like any other constant.
        if not absent.any() or (fillable and absent.all() and sheet.file.path == Path(data.dataset)):
            continue
        if data.missing == "refuse":
            advice = 'To drop such rows, set data.missing = "drop"' + ', or "mean" to fill them in' * fillable
            cell = sheet.row(row := int(absent.argmax()))[place]
            advice += f". If {cell!r} is a name, add the column to data.text" * (key in as_names and cell in NO_NAME)
            raise sheet.error(place, row, f"has no value, in {_rows(absent)} in all. {advice}.")
        if fillable and data.missing == "mean":
            sheet.file.tell(f"{key[1]!r} has no value in {_rows(absent)}, where its mean is taken.")
        else:
            dropped |= absent
    if dropped.all():
        raise sheet.file.error("every row lacks a value. Name fewer columns in data.features.")
    if dropped.any():
        sheet.file.tell(f"{_rows(dropped)} of {len(dropped):,} had a missing value and went unused.")
    return {key: values[~dropped] for key, values in columns.items()}


def _inputs(sheet: Sheet, train: Columns, test: Columns) -> tuple[list[NDArray[Any]], list[str]]:
    """The inputs of the training and the test set, and their names. Only the training set decides what they are."""
    blocks, names, constant = [], [], []
    for key in [key for key in train if key[0] == "features"]:
        title, values = key[1], np.concatenate([train[key], test[key]])
        text = values.dtype.kind == "U"
        absent = values == "" if text else np.isnan(values)
        known = train[key][~absent[: len(train[key])]]
        if (known == known[:1]).all():
            constant.append(repr(title))
            continue
        categories = sorted(set(known.tolist()), key=str.casefold) if text else []
        if len(categories) > MAX_CATEGORIES:
            raise sheet.file.error(
                f"the column {title!r} holds {len(categories):,} different texts, and a feature may have "
                f"{MAX_CATEGORIES}. Take it out of data.features, or number its values."
            )
        names += [f"{title} = {name}" for name in categories] or [title]
        if len(names) * len(values) > MAX_CELLS:
            raise sheet.file.error(f"the features make over {MAX_CELLS:,} inputs in all. Name fewer in data.features.")
        block = (values[:, None] == np.array(categories) if text else values[:, None]).astype(float)
        block[absent] = block[: len(train[key])][~absent[: len(train[key])]].mean(0)
        blocks.append(block)
    if not blocks:
        raise sheet.file.error("no column of varying numbers is left to predict from. Name some in data.features.")
    if constant:
        sheet.file.tell(f"what is constant in the training rows is left out, which is {some(constant)}.")
    inputs = np.concatenate(blocks, axis=1)
    if (inputs % 1 == 0).all() and np.abs(inputs).max() < 2**53:
        inputs = inputs.astype(np.int64)
    return np.split(inputs, [len(next(iter(train.values())))]), names


def _only(columns: Columns, role: str) -> NDArray[Any] | None:
    return next((values for key, values in columns.items() if key[0] == role), None)


def _rows(chosen: NDArray[np.bool_]) -> str:
    return "1 row" if chosen.sum() == 1 else f"{chosen.sum():,} rows"
