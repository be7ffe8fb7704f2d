"""The converter twin in lock-step with the device's classifier, whose alarm acts on it."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import JOINER, Classes, Description, read_classifier
from edgetwin.device.session import Running
from edgetwin.diagnose.features import WARMING
from edgetwin.errors import InputError, suggestion
from edgetwin.export.classifier import input_rows, output_diagnosis
from edgetwin.sim.converter import LABELS, UNITS, Actions, ConverterTwin
from edgetwin.sim.converter_scenario import FAULTS, SIGNALS, Scenario
from edgetwin.units import convert
from edgetwin.verify.loop_scenario import DEFAULT_ACTIONS, LoopScenario, Unsuited
from edgetwin.verify.loop_trace import NO_ALARM, Trace

_SHOWN = {"current (pu)": "i_true", "voltage (pu)": "v_true", "power (pu)": "p"}


def run_classifier(scenario: LoopScenario, model: Path, device: Running, seed: int) -> Trace:
    """One run, sampled at the classifier's rate."""
    description = read_classifier(model).description
    sensing, loop = description.sensing, scenario.loop
    picks, gains = _wiring(description)
    plant = scenario.converter(sensing.sample_rate, seed)
    _check_suited(scenario, description, plant)
    twin = ConverterTwin(plant, seed)
    time = np.arange(twin.samples) / twin.sample_rate
    delay = math.ceil(loop.action_delay_ms / 1e3 * twin.sample_rate - 1e-9)  # in whole samples
    actions_for = _policy(scenario, description.classes)

    samples, counts = np.empty((len(time), len(SIGNALS))), np.empty(len(time))
    alarms, faults = np.zeros(len(time), int), np.zeros(len(time), int)
    acting = [Actions()] * len(time)
    for k in range(len(time)):
        samples[k], faults[k] = twin.step(), twin.faults
        seen = (samples[k, picks] * gains).astype(np.float32)
        answer, counts[k : k + 1] = device.step(
            input_rows(sensing, seen[None], plant.converter.frequency)
        )
        diagnosis = output_diagnosis(answer)
        alarms[k], warming = diagnosis.alarm[0], diagnosis.status[0] & WARMING
        if k >= delay:
            twin.act(wanted := actions_for(alarms[k - delay]))
            acting[k] = acting[k - 1] if k and acting[k - 1].trip else wanted

    if warming:
        raise InputError(f"{scenario.path} ends before the classifier has warmed up. Lengthen it.")
    named, present = _as_sets(description.classes, alarms), _as_sets(LABELS, faults)
    expected = frozenset((loop.expect.alarm or "").split(JOINER))
    right = (faults > 0) & np.array([names == expected for names in named])
    misnamed = np.array([bool(n - p - expected) for n, p in zip(named, present, strict=True)])
    lapsed = np.logical_or.accumulate(right) & (alarms == 0)
    return Trace(
        time=time,
        onset=float(time[faults > 0][0]) if faults.any() else None,
        alarm=np.array([JOINER.join(sorted(names)) or NO_ALARM for names in named]),
        action=np.array([JOINER.join(k for k, on in vars(a).items() if on) for a in acting]),
        right=right,
        wrong=(faults > 0) & ~np.array([a.trip for a in acting]) & (misnamed | lapsed),
        counts=counts,
        signals=_shown(samples),
        unaided=_shown(ConverterTwin(plant, seed).advance(len(time))[0]),
        over=float(time[1:][faults[:-1] > 0][-1]) if faults.any() and not faults[-1] else None,
    )


def _wiring(description: Description) -> tuple[list[int], Array]:
    """Which of the twin's signals feeds each channel, and the factor to that channel's unit."""
    phases = {"voltage": iter(("v_a", "v_b", "v_c")), "current": iter(("i_a", "i_b", "i_c"))}
    picks, gains = [], []
    for channel in description.sensing.channels:
        signal = next(phases.get(channel.role, iter(())), channel.column)
        if signal not in SIGNALS:
            raise Unsuited(f"the classifier reads {channel.column!r}, which the twin does not have")
        picks.append(SIGNALS.index(signal))
        own = UNITS.get(signal, "")
        gains.append(convert(np.ones(1), own, channel.unit or own, f"the twin's {signal}")[0])
    return picks, np.array(gains)


def _check_suited(scenario: LoopScenario, description: Description, plant: Scenario) -> None:
    frequency, known = plant.converter.frequency, description.sensing.frequencies
    if known and frequency not in known:
        raise InputError(
            f"{scenario.path} has a {frequency:g} Hz grid, and the classifier knows "
            f"{known[0]:g} Hz. Set its `frequency`, or lend a converter with --ratings."
        )
    names = [*description.classes.names, *FAULTS]
    expected = scenario.loop.expect.alarm
    for name in [*scenario.loop.actions, *(expected.split(JOINER) if expected else ())]:
        if name not in names:
            raise InputError(f"{scenario.path}: hil: no class {name!r}. {suggestion(name, names)}")
    if expected and JOINER in expected and not description.classes.multi_label:
        raise Unsuited("the classifier names one fault at a time")


def _policy(scenario: LoopScenario, classes: Classes) -> Callable[[int], Actions]:
    table = {**DEFAULT_ACTIONS, **scenario.loop.actions}

    @cache
    def actions_for(alarm: int) -> Actions:
        wanted = {table.get(name, "none") for name in _as_sets(classes, np.array([alarm]))[0]}
        return Actions(**dict.fromkeys(wanted - {"none"}, True))

    return actions_for


def _as_sets(classes: Classes, verdicts: IntArray) -> list[frozenset[str]]:
    """The faults that each verdict names."""
    sets = {v: frozenset(classes.label(v).split(JOINER) if v else ()) for v in set(verdicts)}
    return [sets[verdict] for verdict in verdicts]


def _shown(samples: Array) -> dict[str, Array]:
    return {name: samples[:, SIGNALS.index(signal)] for name, signal in _SHOWN.items()}
