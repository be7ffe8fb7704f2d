"""The catalogue of waveform features: each a C expression over et_features.h and earlier signals.

The device gets only the signals that its trees depend on. A stored model names its features, so
a name must keep its meaning: add signals, never change one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

INPUTS = ("voltage", "current")  # pointers to three samples each


@dataclass(frozen=True)
class Signal:
    """`const <kind> <name> = <expression>;`, where `@` stands for the signal's own memory."""

    name: str
    kind: str
    expression: str
    meaning: str = ""  # only a feature has one
    memory: int = 0  # int32_t values, zero at the start

    @property
    def is_line(self) -> bool:
        return self.kind == "et_stored *"

    @cached_property
    def needs(self) -> set[str]:
        return set(re.findall(r"(?<![.>\w])\w+", self.expression)) & {*INPUTS, *_CATALOGUE}


def _feature(name: str, expression: str, meaning: str, memory: int = 0) -> Signal:
    return Signal(name, "int32_t", expression, meaning, memory)


def _delayed(x: str, expression: str) -> list[Signal]:
    """A vector, and what it was a stride, a quarter cycle and a half cycle ago."""
    return [
        Signal(x, "et_vector", expression),
        Signal(f"{x}_line", "et_stored *", f"et_keep(@, taps, {x})"),
        *(
            Signal(f"{x}_{tap}", "et_vector", f"et_recall({x}_line, taps->{tap})")
            for tap in ("stride", "quarter", "half")
        ),
    ]


def _source(x: str, eighths: int) -> list[Signal]:
    """The voltage behind some share of a typical grid's inductance. No controller can hide it."""
    return [
        Signal(f"{x}{tap}", "et_vector", f"et_behind(mended{tap}, drop{tap}, {eighths})")
        for tap in ("", "_quarter", "_half")
    ]


def _steady(x: str, what: str) -> list[Signal]:
    """Sequence components over half a cycle. None depends on which phase is faulted."""
    mean = f"{x}_mean"
    return [
        Signal(f"{x}_shape", "et_shape", f"et_shape_of({x})"),
        Signal(f"{x}_shape_half", "et_shape", f"et_shape_of({x}_half)"),
        Signal(mean, "et_shape", f"et_half_shape(@, tuning, {x}_shape, {x}_shape_half)", memory=3),
        _feature(f"{x}_now", f"{x}_shape.power", f"squared size of the {what}"),
        _feature(f"{x}_level", f"{mean}.power", f"mean square of the {what}"),
        _feature(f"{x}_unbalance", f"et_share(et_flatness({mean}), {mean}.power)", "its unbalance"),
        _feature(f"{x}_axis", f"et_share(et_alignment({mean}), {mean}.power)", "phase or line"),
        _feature(f"{x}_rise", f"{x}_now - {x}_shape_half.power", "its rise in half a cycle"),
    ]


def _change(x: str) -> Signal:
    turned = f"et_change({x}, {x}_half, tuning->half_cos, tuning->half_sin)"
    return Signal(f"{x}_change", "et_vector", turned)


def _superimposed(x: str) -> list[Signal]:
    """What has changed in half a cycle: it shows the kind of fault within a few samples."""
    change, trace = f"{x}_change", f"{x}_trace"
    return [
        _change(x),
        Signal(trace, "et_shape", f"et_smooth_shape(@, tuning, et_shape_of({change}))", memory=3),
        _feature(f"{x}_step", f"et_length({change}.x, {change}.y)", "size of the change"),
        _feature(f"{x}_step_axis", f"et_share(et_alignment({trace}), {trace}.power)", "its axis"),
        _feature(
            f"{x}_step_flat", f"et_share(et_flatness({trace}), {trace}.power)", "its flatness"
        ),
        _feature(f"{x}_turn", f"et_size(et_outer({change}, {x}))", "the change across the wave"),
    ]


def _quick(x: str) -> list[Signal]:
    """Sequence components from two samples a quarter cycle apart."""
    pair = f"{x}_pair"
    return [
        Signal(pair, "et_shape", f"et_shape_between({x}_shape, et_shape_of({x}_quarter))"),
        _feature(f"{x}_pair_axis", f"et_share(et_alignment({pair}), {pair}.power)", "its axis"),
        _feature(f"{x}_weakest", f"{pair}.power - et_flatness({pair})", "its short axis, squared"),
        _feature(f"{x}_strongest", f"{pair}.power + et_flatness({pair})", "its long axis, squared"),
    ]


def _jolt(x: str) -> list[Signal]:
    turned = f"et_change({x}, {x}_stride, tuning->stride_cos, tuning->stride_sin)"
    return [
        Signal(f"{x}_jump", "et_vector", turned),
        _feature(f"{x}_jolt", f"et_length({x}_jump.x, {x}_jump.y)", "change within a stride"),
    ]


_SIGNALS = [
    *_delayed("v", "et_clarke(voltage)"),
    *_steady("v", "voltage"),
    *_superimposed("v"),
    *_quick("v"),
    *_jolt("v"),
    *_delayed("v0", "et_vector_of(et_zero_sequence(voltage), 0)"),
    _feature("v0_now", "et_size(v0.x)", "zero-sequence voltage"),
    _feature("v0_peak", "et_length(v0.x, v0_quarter.x)", "its amplitude"),
    _feature("v0_rise", "v0_now - et_size(v0_half.x)", "its rise in half a cycle"),
    *_delayed("mended", "et_mend(v, v_quarter, v0.x, v0_quarter.x)"),
    *_steady("mended", "voltage without a failed sensor"),
    *_quick("mended"),
    *_delayed("i", "et_clarke(current)"),
    *_steady("i", "current"),
    *_superimposed("i"),
    *_jolt("i"),
    _feature("i0_level", "et_smooth(@, tuning, et_size(et_zero_sequence(current)))", "earth", 1),
    *_delayed("drop", "et_slope(i, i_stride, tuning->slope_gain)"),
    *_jolt("drop"),
    *_source("near", 5),
    *_steady("near", "source behind a strong grid"),
    *_source("far", 12),
    *_steady("far", "source behind a weak grid"),
    *_superimposed("far"),
    *_quick("far"),
    _feature("reactive", "et_outer(i, v)", "reactive power"),
    _feature(
        "reactive_level",
        "et_half_mean(@, tuning, reactive, et_outer(i_half, v_half))",
        "its mean",
        memory=1,
    ),
    _change("drop"),
    _feature(
        "direction",
        "et_share(et_inner(v_change, drop_change), et_inner(v_change, v_change))",
        "negative when a change comes from the grid, positive from the converter, 0 from a sensor",
    ),
    # In the steady state a low sensor gain looks like a grid fault. Only the onset differs: the
    # voltage jumps while the current does not. These remember it for as long as the fault lasts.
    Signal(
        "disturbed",
        "int",
        "!warming && (v_step > ET_UNIT / 12 || et_size(far_level - ET_UNIT) > ET_UNIT / 6"
        " || v_level < ET_UNIT * 4 / 5 || far_unbalance > 100)",
    ),
    _feature("onset_jolt", "et_peak(@, disturbed, v_jolt)", "greatest jolt of this event", 1),
    _feature("onset_dip", "et_peak(@, disturbed, -v_rise)", "its greatest fall in half a cycle", 1),
    _feature(
        "onset_excess",
        "et_peak(@, disturbed, v_jolt - 3 * i_jolt - drop_jolt)",
        "its greatest jolt that the current does not explain",
        memory=1,
    ),
    _feature(
        "onset_lead",
        "et_latch(@, disturbed, et_share(i_step, v_step))",
        "how far the current had moved when the voltage did",
        memory=2,
    ),
]  # fmt: skip
_CATALOGUE = {signal.name: signal for signal in _SIGNALS}


@cache
def waveform_features(inputs: tuple[str, ...]) -> tuple[str, ...]:
    """The features that can be computed from `inputs`, some of INPUTS."""
    known = set(inputs)
    for signal in _SIGNALS:
        if signal.needs <= known:
            known.add(signal.name)
    return tuple(signal.name for signal in _SIGNALS if signal.meaning and signal.name in known)


def needed_for(features: Iterable[str]) -> list[Signal]:
    """`features` and every signal that they depend on, in the order of computation."""
    wanted = set(features)
    for signal in reversed(_SIGNALS):
        if signal.name in wanted:
            wanted |= signal.needs
    return [signal for signal in _SIGNALS if signal.name in wanted]
