"""From the labels in a table to classes and verdicts."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgetwin.arrays import IntArray
from edgetwin.classifier_model import JOINER, Classes
from edgetwin.errors import InputError, suggestion
from edgetwin.progress import log
from edgetwin.recording import Recording

MAX_CLASSES = 64
MAX_COINCIDING = 15  # faults of a multi-label model: one bit each

_NORMAL = r"normal.*|health.*|no.?fault|fault.?free|nominal|none|ok|good|false|[a-z]*[ _]?0+"


class UnknownLabel(InputError):
    """A label that names none of a model's classes."""


def find_classes(
    recordings: Sequence[Recording],
    column: str,
    normal: str | None,
    multi_label: bool | None,
    known: Classes | None = None,
) -> Classes:
    """The classes in `column`, after those already `known`.

    Unless told, labels are taken to be joined when one of them is another plus something more.
    """
    sizes: Counter[str] = Counter()
    for recording in recordings:
        codes, labels = recording.labels(column)
        sizes.update(dict(zip(labels.tolist(), np.bincount(codes).tolist(), strict=True)))
    earlier = known.names if known else ()
    if multi_label is None:
        joined = [_parts(label) for label in sizes if JOINER in label and all(_parts(label))]
        multi_label = any(set(parts) & {*sizes, *earlier} for parts in joined)
        multi_label |= bool(known and known.multi_label)
    names = {part for label in sizes for part in (_parts(label) if multi_label else [label])}
    place = f"column {column!r} of {recordings[0].source}"
    most = MAX_COINCIDING + 1 if multi_label else MAX_CLASSES
    if not 2 <= len({*names, *earlier}) <= most:
        raise InputError(
            f"{place} names {len({*names, *earlier})} class(es); a classifier needs 2 to {most}. "
            "Check --label."
        )
    earlier = earlier or (_normal(sizes, normal, place),)
    ordered = (*earlier, *sorted(names - set(earlier)))
    return Classes(names=ordered, multi_label=multi_label and len(ordered) > 2)


def truth_of(recording: Recording, column: str, classes: Classes) -> IntArray:
    """The verdict that `column` gives each row."""
    codes, labels = recording.labels(column)
    verdicts = [classes.verdict(label) for label in labels.tolist()]
    if None in verdicts:
        unknown = verdicts.index(None)
        label = str(labels[unknown])
        raise UnknownLabel(
            f"{recording.place(int(np.argmax(codes == unknown)))}: the model has no class "
            f"{label!r}. {suggestion(label, classes.names)}\n`train --from` adds a class."
        )
    return np.array(verdicts, np.int16)[codes]


def _parts(label: str) -> list[str]:
    return [part.strip() for part in label.split(JOINER)]


def _normal(sizes: Counter[str], named: str | None, place: str) -> str:
    if named is not None:
        if named not in sizes:
            raise InputError(f"{place} has no label {named!r}. {suggestion(named, sizes)}")
        return named
    likely = [label for label, _ in sizes.most_common() if re.fullmatch(_NORMAL, label.casefold())]
    normal = likely[0] if likely else sizes.most_common(1)[0][0]
    if normal.casefold() != "normal":
        log.info("Taking %r as the class that raises no alarm. (--normal names another.)", normal)
    return normal
