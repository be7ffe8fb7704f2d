"""How long the alarm waits, chosen on the validation runs."""

from collections.abc import Sequence

from edgetwin.classifier_model import VALIDATION, Debounce, Description, Run, Sensing
from edgetwin.diagnose.inference import Scored, debounced
from edgetwin.diagnose.metrics import Scores, score

_CYCLES = (1 / 7, 1 / 5, 1 / 3, 1 / 2, 1)  # a phase jump can pass for a fault for 1/10 cycle
_ROWS = (3, 5, 8, 13, 21)  # of a table


def candidates(sensing: Sensing) -> list[Debounce]:
    """From the quickest to the slowest."""
    if not sensing.waveforms or sensing.sample_rate is None:
        waits = list(_ROWS if sensing.history else _ROWS[:1])
        return [Debounce(raise_after=rows, clear_after=rows) for rows in waits]
    cycle = sensing.sample_rate / sensing.frequencies[0]
    waits = sorted({max(2, round(cycles * cycle)) for cycles in _CYCLES})
    return [Debounce(raise_after=n, clear_after=max(n, round(cycle / 2))) for n in waits]


def choose_debounce(
    description: Description, runs: Sequence[Run], scored: Sequence[Scored]
) -> Debounce:
    """The quickest with the fewest missed events and false alarms.

    Validation is short beside service, so an alarm that half the wait would raise counts a little.
    """

    def outcome(debounce: Debounce) -> Scores:
        tried = description.model_copy(update={"debounce": debounce})
        return score(tried, runs, (debounced(tried, each) for each in scored), VALIDATION)

    def mistakes(debounce: Debounce) -> int:
        hasty = debounce.model_copy(update={"raise_after": (debounce.raise_after + 1) // 2})
        scores = outcome(debounce)
        return 2 * (scores.missed_events + scores.false_alarms) + outcome(hasty).false_alarms

    options = candidates(description.sensing)
    is_settled = len(options) == 1 or mistakes(options[0]) == 0
    return options[0] if is_settled else min(options, key=mistakes)
