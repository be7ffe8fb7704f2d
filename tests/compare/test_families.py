import time

import numpy as np
import pytest

from edgetwin.classifier_model import (
    Channel,
    Classifier,
    Columns,
    Debounce,
    Description,
    Run,
    Sensing,
)
from edgetwin.compare import architectures, deep
from edgetwin.compare.contest import Contest, Trials, raw_scores
from edgetwin.compare.descent import descend
from edgetwin.compare.quantise import quantised
from edgetwin.compare.scaler import Scaler
from edgetwin.component import Options
from edgetwin.diagnose.focal_loss import probabilities
from edgetwin.diagnose.inference import diagnose_runs, perceptron_scores
from edgetwin.errors import CheckFailed
from edgetwin.export.classifier import classifier_component, input_rows, output_diagnosis
from edgetwin.workflows.measuring import measure
from tests.searches import blobs

CONTEST = Contest(blobs(), seconds=30, seed=0, data_hash="hash")
VALUES = CONTEST.problem.training.values
SCALER = Scaler.of(VALUES)


def test_chances_of_double_faults_add_to_each_fault():
    chances = np.array([[0.1, 0.3, 0.6]])  # of normal, a, and a+b; b alone was never seen
    scores = raw_scores(blobs(multi_label=True).classes, np.array([0, 1, 3]), chances)
    assert probabilities(scores, True)[0] == pytest.approx([0.9, 0.6])


def test_a_class_that_training_never_saw_keeps_its_place():
    scores = raw_scores(blobs().classes, np.array([0, 2]), np.array([[0.2, 0.8]]))
    assert probabilities(scores, False)[0] == pytest.approx([0.2, 0, 0.8], abs=1e-5)


def test_the_best_step_wins_and_a_diverged_model_never_does():
    targets = CONTEST.problem.classes.targets(CONTEST.problem.validation.truth)
    good, poor, broken = (lambda _, k=k: k * targets for k in (5.0, -1.0, np.nan))
    trials = Trials(CONTEST, 30)
    trials.run({}, [broken, good])
    with pytest.raises(CheckFailed, match="Raise --budget"):
        trials.winner("any")
    trials.run({}, [poor, good, poor])
    assert trials.winner("any").scorer is good


@pytest.mark.parametrize("seconds, count", [(30, 11), (5, 4), (1, 1)])
def test_the_perceptron_is_tuned_in_order_and_keeps_each_steps_best(seconds, count):
    wanted = {"layers": "24", "scheduler": "constant", "optimiser": "rmsprop", "batch_size": 64}
    seen = []

    def run(settings, _):
        seen.append(settings)
        return len(settings.items() & wanted.items())

    deep.tune_stepwise(deep.PERCEPTRON, Trials(CONTEST, seconds), run)
    assert len(seen) == count
    if count == 11:
        first_changes = [next(k for k, s in enumerate(seen) if s[n] != seen[0][n]) for n in wanted]
        assert first_changes == [1, 4, 6, 8] and seen[-1] == wanted


def test_sparsemax_projects_onto_the_simplex():
    logits = np.array([[2, 0, -1], [0.6, 0.2, -3], [0.3, 0.2, 0.1]], np.float32)
    expected = [[1, 0, 0], [0.7, 0.3, 0], [13 / 30, 10 / 30, 7 / 30]]
    assert architectures.sparsemax(logits).numpy() == pytest.approx(np.array(expected), abs=1e-6)


@pytest.fixture(scope="module")
def snapshot():
    settings = {"optimiser": "adam", "scheduler": "cosine", "batch_size": 64}
    model = architectures.perceptron(4, 3, (10, 6))
    return list(descend(CONTEST, SCALER, model, settings, time.monotonic() + 1.5))[-1]


def test_the_integer_perceptron_follows_the_float_one(snapshot):
    unseen = CONTEST.problem.validation.values
    exact = snapshot(unseen)
    rounded = perceptron_scores(quantised(snapshot.weights, SCALER, VALUES), unseen)
    assert np.abs(rounded - exact).max() < 0.02 * np.ptp(exact)


@pytest.mark.parametrize("target, portable", [("cortex-m4", False), ("cortex-m0plus", True)])
def test_the_device_equals_litert_far_outside_the_training_range(snapshot, target, portable):
    channels = tuple(Channel(column=c, role="plain", low=-(2**21), high=2**21) for c in "wxyz")
    description = Description(
        columns=Columns(),
        sensing=Sensing(channels=channels),
        classes=CONTEST.problem.classes,
        features=CONTEST.problem.training.names,
        debounce=Debounce(raise_after=2, clear_after=2),
        settings={},
    )
    classifier = Classifier(description, "", quantised(snapshot.weights, SCALER, VALUES))
    samples = np.vstack([VALUES[:300], VALUES[:100] * 1e6, np.transpose(SCALER.spans.bounds)])
    component = classifier_component(classifier, Options(portable=portable), None)
    rows = input_rows(description.sensing, samples, 0)
    device = output_diagnosis(measure(component, rows, target).outputs)
    (desktop,) = diagnose_runs(classifier, [Run("any", samples, None)])
    assert len(set(device.confidence)) > 10
    assert np.array_equal(device.confidence, desktop.confidence)
    assert np.array_equal(device.verdict, desktop.verdict)
