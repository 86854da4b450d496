"""Confounds that hold categories or text. Each level becomes a column of zeros and ones."""

from collections.abc import Hashable

import numpy as np

from cancor._inputs.arrays import LabelsError, is_categorical, unwrapped
from cancor._inputs.grid import listed_labels
from cancor._inputs.labels import labels_in, sorted_codes
from cancor._inputs.reading import as_frame, read, row_labels
from cancor._inputs.table import Columns, Input, Levels, positions
from cancor._types import Array, Codes, Data, Names, as_text

_MOST_CELLS = 2**28


def _split(value: Data, known: Columns) -> tuple[list[Data], Names, bool]:
    """Return the columns, their names, and whether the value was one row of a table."""
    frame, index = as_frame(value, "confounds"), row_labels(value)
    width = len(known.levels or ())
    if frame is not None and len(frame.shape) == 2:
        names = tuple(frame.columns)
        taken = (
            range(len(names)) if known.names is None else positions(names, known.names, "confounds")
        )
        return [frame[:, j].to_native() for j in taken], known.names or names, False
    if frame is not None and width < 2:
        return [value], (frame.name,) if frame.name else None, False
    if is_categorical(value):
        return [value], None, False
    listed = isinstance(value, list | tuple)  # NumPy would turn their numbers into text too.
    values = np.array(value, object) if listed else unwrapped(value, "confounds")[0]
    if values.ndim > 2:
        raise TypeError("confounds holds text, which a batch does not take; one-hot encode it")
    if values.ndim == 2:
        return list(values.T), None, False
    if width < 2:
        return [values.reshape(-1)], None, False
    if index is not None and known.names is not None:
        values = values[positions(list(index), known.names, "confounds")]
    return list(values[:, None]), None, True


def _indicators(
    column: Data, title: str, levels: tuple[Hashable, ...] | None
) -> tuple[Array, tuple[Hashable, ...]]:
    """Return a column for each level, with NaN in the rows that have no label; and the levels."""
    values, absent = labels_in(column, title)
    distinct, codes = sorted_codes(values[~absent], title)
    found = listed_labels(distinct)
    if levels is None:
        levels = tuple(found) or (None,)
    else:
        place = {as_text(level): j for j, level in enumerate(levels)}
        place |= {level: j for j, level in enumerate(levels)}
        places = [place.get(label, place.get(as_text(label))) for label in found]
        if None in places:
            raise ValueError(
                f"{title} has the label {found[places.index(None)]!r}, which the fitted rows did "
                "not, so its effect is not known"
            )
        codes = np.array(places, np.intp)[codes]
    if len(values) * len(levels) > _MOST_CELLS:
        raise ValueError(
            f"{title} has {len(levels)} levels in {len(values)} rows, and the limit is "
            f"{_MOST_CELLS:,} rows times levels; subtract each level's mean from X and Y instead"
        )
    indicators = np.zeros((len(values), len(levels)), np.float32)
    indicators[np.flatnonzero(~absent), codes] = 1
    indicators[absent] = np.nan
    return indicators, levels


def read_categories(value: Data, known: Columns) -> Input:
    """Read confounds of which some are labels; with the `known` levels, if they were fitted."""
    columns, names, is_row = _split(value, known)
    if known.levels is not None and len(columns) != len(known.levels):
        raise ValueError(
            f"confounds has {len(columns)} columns, but the model was fitted with "
            f"{len(known.levels)}"
        )
    parts: list[Input] = []
    all_levels: list[tuple[Hashable, ...] | None] = []
    for j, column in enumerate(columns):
        title = f"column {j if names is None else names[j]!r} of confounds"
        levels = None if known.levels is None else known.levels[j]
        if levels is None:
            try:
                parts.append(read(column, title))
                all_levels.append(None)
                continue
            except LabelsError:
                if known.levels is not None:
                    raise
        indicators, levels = _indicators(column, title, levels)
        parts.append(Input(indicators))
        all_levels.append(levels)
    values = np.column_stack([part.values for part in parts]).astype(np.float64, copy=False)
    if is_row:
        return Input(values[0], names=known.names, levels=tuple(all_levels))
    return Input(values, None, names, None, row_labels(value), levels=tuple(all_levels))


def source_columns(levels: Levels) -> Codes:
    """Return, for each column that the core sees, the one that it came from."""
    return np.arange(len(levels)).repeat([1 if own is None else len(own) for own in levels])


def finest_categories(confounds: Input) -> tuple[Codes, int]:
    """Return the codes and the count of the levels of the confound that has most."""
    levels = confounds.levels or ()
    finest = max(range(len(levels)), key=lambda j: len(levels[j] or ()))
    indicators = confounds.values[:, source_columns(levels) == finest]
    return indicators.argmax(axis=1), indicators.shape[1]
