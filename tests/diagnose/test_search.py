import pytest

from edgetwin.classifier_model import Channel, Sensing
from edgetwin.diagnose.boosting import CROSS_ENTROPY, first_settings
from edgetwin.diagnose.cost import Cost, Estimator
from edgetwin.diagnose.journal import Journal
from edgetwin.diagnose.objective import Objective
from edgetwin.diagnose.ray_cluster import ray_runner
from edgetwin.diagnose.search import Effort, Search, attempt, run_here
from edgetwin.errors import CheckFailed
from tests.searches import blobs, needs_extra

SENSING = Sensing(channels=tuple(Channel(column=name, role="plain") for name in "wxyz"))


@pytest.fixture
def searching(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGETWIN_CACHE", str(tmp_path))
    objective = Objective(blobs(), Estimator(SENSING, 3), Cost(500, 9000), seed=0)
    first = first_settings(SENSING)
    return lambda trials, fixed: Search(
        objective, first, fixed, Effort(600, trials), Journal(), "hash", lambda _: None
    )


def test_fixed_settings_hold_in_every_trial_and_after_resuming(searching):
    run_here(searching(2, CROSS_ENTROPY))
    run_here(search := searching(4, CROSS_ENTROPY))
    assert len({trial.settings["learning_rate"] for trial in search.trials}) > 1
    assert [trial.settings.items() >= CROSS_ENTROPY.items() for trial in search.trials] == [
        True
    ] * 4


def test_trials_that_end_out_of_order_keep_to_their_number_and_their_stages(searching):
    search, running, widest = searching(18, {}), [], 0
    while True:
        while len(running) < 3 and (proposal := search.propose()):
            running.append(proposal)
        if not running:
            break
        widest, last = max(widest, len(running)), running.pop(len(search.trials) % len(running))
        objective = search.objective.only(last.features)
        search.record(last, *attempt(objective, last.asked, last.settings, last.may_prune))
    stages = {(trial.stage, trial.features) for trial in search.trials}
    assert widest == 3 and len(search.trials) == 18 and len(stages) > 1
    sizes = [len(features) for _, features in sorted(stages)]
    assert [stage for stage, _ in sorted(stages)] == list(range(len(stages)))
    assert sizes == sorted(set(sizes), reverse=True)


@pytest.mark.slow
@needs_extra("ray")
def test_a_trial_that_always_fails_on_ray_ends_the_search_with_its_cause(searching):
    import ray

    with pytest.raises(CheckFailed, match=r"failed 4 times on Ray: .*num_leaves"):
        ray_runner("local")(searching(1, {"num_leaves": 1}))
    assert not ray.is_initialized()
