import numpy as np
import pytest

from edgetwin.classifier_model import (
    HELD_OUT,
    TRAINING,
    VALIDATION,
    Channel,
    Classes,
    Columns,
    Debounce,
    Description,
    Run,
    Sensing,
)
from edgetwin.diagnose.features import OUT_OF_RANGE
from edgetwin.diagnose.focal_loss import focal_loss
from edgetwin.diagnose.inference import CERTAIN, Diagnosis, Scored, debounced
from edgetwin.diagnose.metrics import score
from edgetwin.diagnose.splits import split, stretches

SINGLE = Classes(names=("normal", "x", "y"))
MULTI = Classes(names=("normal", "x", "y"), multi_label=True)


def described(classes=SINGLE):
    return Description(
        columns=Columns(),
        sensing=Sensing(channels=[Channel(column="c", role="plain")], sample_rate=1000),
        classes=classes,
        features=(),
        debounce=Debounce(raise_after=3, clear_after=4),
        settings={},
    )


def digits(text):
    return np.array(list(map(int, text)), np.uint16)


def labelled(truth):
    return Run("", np.zeros((len(truth), 1), "f4"), np.array(truth, np.int16))


def answer(verdicts, margin=20.0, status=0):
    scores = margin * SINGLE.targets(digits(verdicts))
    return debounced(described(), Scored(scores, np.zeros(len(scores), np.uint16) | status))


@pytest.mark.parametrize("classes", [SINGLE, MULTI])
@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_focal_gradient_matches_finite_differences(classes, gamma):
    random = np.random.default_rng(0)
    truth = random.integers(0, 3 + classes.multi_label, 12)
    loss = focal_loss(classes, truth, random.uniform(0.5, 2, 12), gamma)
    scores = random.normal(0, 2, (12, classes.scores))
    gradient, curvature = loss.derivatives(scores)
    for step in 1e-5 * np.eye(scores.size).reshape(-1, *scores.shape):
        slope = (loss.value(scores + step) - loss.value(scores - step)) / 2e-5 * loss.weights.sum()
        assert gradient[step > 0][0] == pytest.approx(slope, abs=1e-5)
    assert (curvature > 0).all()


def test_the_alarm_ignores_blips_and_outlasts_dropouts():
    assert np.array_equal(
        answer("01101212111100011000000").alarm, digits("00000000001111111111000")
    )


def test_a_doubtful_verdict_alarms_later_and_the_confidence_is_the_softmax():
    doubtful = answer("1" * 20, margin=1.0)
    assert doubtful.confidence / CERTAIN == pytest.approx(np.e / (np.e + 2), abs=1e-3)
    assert doubtful.alarm.argmax() == 7 and answer("1" * 20).alarm.argmax() == 2


def test_input_out_of_range_has_no_confidence_and_never_ends_an_alarm():
    result = answer("111" + "0" * 20, status=OUT_OF_RANGE)
    assert result.alarm[-1] == 1 and not result.confidence.any()


def test_a_multi_label_alarm_names_both_faults():
    result = debounced(described(MULTI), Scored(np.full((5, 2), 9.0), np.zeros(5, np.uint16)))
    assert MULTI.label(result.alarm[-1]) == "x+y" and MULTI.verdict("y + x") == result.alarm[-1]


def test_scores_count_every_sample_and_each_kind_of_alarm():
    truth = digits("00111110000000000002222000000")
    alarm = digits("00021111100001100000000000000")
    scores = score(described(), [labelled(truth)], [Diagnosis(alarm, alarm, alarm, alarm)])
    assert scores.confusion == {
        "normal": {"normal": 16, "x": 4}, "x": {"normal": 1, "x": 3, "y": 1}, "y": {"normal": 4},
    }  # fmt: skip
    assert (scores.per_class["x"].precision, scores.per_class["x"].recall) == (3 / 7, 3 / 5)
    assert scores.macro_f1 == pytest.approx((32 / 41 + 6 / 12 + 0) / 3)
    assert (scores.missed_events, scores.false_alarms, scores.wrong_alarms) == (1, 1, 1)
    assert scores.delays_ms == [2]
    assert [naming.right for naming in scores.named.values()] == [1, 0]


def test_five_folds_hold_out_each_run_whole_and_exactly_once():
    runs = [labelled([0] * 5 + [k % 3] * 5) for k in range(33)]
    parts = np.array([[run.parts for run in split(runs, SINGLE, fold, 0)] for fold in range(5)])
    assert (parts == parts[:, :, :1]).all()
    assert ((parts == HELD_OUT).sum(axis=0) == 1).all()
    for k in range(3):
        assert set(parts[4, k::3, 0]) == {TRAINING, VALIDATION, HELD_OUT}


def test_a_lone_run_holds_out_the_last_fifth_of_each_class():
    (run,) = split([labelled([0] * 100 + [1] * 50)], SINGLE, 4, 0)
    assert stretches(run.parts == HELD_OUT) == [slice(80, 100), slice(140, 150)]


def test_a_lone_run_is_never_cut_within_an_event_when_it_has_enough():
    (run,) = split([labelled(([0] * 9 + [1] * 7) * 7)], SINGLE, 4, 0)
    assert all(len(set(run.parts[event])) == 1 for event in stretches(run.truth == 1))
