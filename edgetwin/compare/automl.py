"""H2O's AutoML, with the validation rows in place of its own random folds."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgetwin.arrays import Array
from edgetwin.classifier_model import Classes
from edgetwin.compare.contest import Candidate, Contest, Trials, Values, raw_scores
from edgetwin.compare.h2o_server import h2o_server


@dataclass(frozen=True)
class _Fitted:
    model: Any
    classes: Classes
    folder: Path

    def __call__(self, values: Values) -> Array:
        answers = self.model.predict(_frame(self.folder, values, weight=1)).as_data_frame()
        chances = answers.drop(columns="predict")
        verdicts = np.array([int(name.removeprefix("v")) for name in chances.columns])
        return raw_scores(self.classes, verdicts, chances.to_numpy(float))


def candidates(contest: Contest) -> Generator[Candidate, None, None]:
    """The best of AutoML's models, by the same merit as in any other family."""
    training, validation = contest.problem.training, contest.problem.validation
    validation = validation.rows(np.flatnonzero(np.isin(validation.truth, training.truth)))
    with h2o_server() as folder:
        import h2o
        from h2o.automl import H2OAutoML

        learnt, judged = (
            _frame(
                folder, rows.values, weight=weights, label=np.char.add("v", rows.truth.astype(str))
            )
            for rows, weights in ((training, contest.weights()), (validation, validation.weights))
        )
        trials = Trials(contest, contest.seconds)
        seconds = math.ceil(contest.seconds)
        automl = H2OAutoML(nfolds=0, max_runtime_secs=seconds, seed=contest.seed, verbosity=None)
        others = dict.fromkeys(("validation_frame", "leaderboard_frame", "blending_frame"), judged)
        automl.train(y="label", training_frame=learnt, weights_column="weight", **others)
        for name in automl.leaderboard.as_data_frame()["model_id"] if automl.leader else ():
            model = _Fitted(h2o.get_model(name), contest.problem.classes, folder)
            trials.run({"model": name.partition("_AutoML")[0]}, [model])
        yield trials.winner("h2o-automl")


def _frame(folder: Path, values: Values, **more: object) -> Any:
    import h2o

    table = pd.DataFrame(values.astype(np.int64)).add_prefix("x").assign(**more)
    table.to_csv(folder / "rows.csv", index=False)
    kinds = ["enum" if name == "label" else "numeric" for name in table.columns]
    return h2o.import_file(str(folder / "rows.csv"), header=1, sep=",", col_types=kinds)
