import ctypes

import numpy as np
import pytest
from scipy.special import expit, softmax

from edgetwin.export.trees.generator import generate_trees
from edgetwin.lightgbm_text import parse_model
from edgetwin.native.sources import runtime
from edgetwin.native.toolchain import host_library

LOW, HIGH = -(2**31), 2**31 - 1
EXPORTED = '#include "trees.h"\nvoid run(const {0} *x, int32_t *scores) {{ trees(x, scores); }}\n'
INTEGERS = [LOW, LOW + 1, -2, -1, 0, 1, 2, HIGH - 1, HIGH]
INTEGER_THRESHOLDS = ["-inf", LOW - 1, LOW, -1.5, -1, -1e-35, 0, 1e-35, 1, HIGH - 1, HIGH, "inf"]
ZERO = float(np.float32(1e-35))
FLOAT_THRESHOLDS = ["-inf", -1e300, -0.1, -ZERO, -1e-40, 0, 1e-40, ZERO, 0.1, 3.5e38, "inf"]


def one_split(threshold, decision):
    """Scores 0 on the left and 1 on the right."""
    return (
        "tree\nnum_class=1\nmax_feature_idx=0\nobjective=binary sigmoid:1\nfeature_names=x\n\n"
        f"Tree=0\nnum_leaves=2\nnum_cat=0\nsplit_feature=0\nthreshold={threshold}\n"
        f"decision_type={decision}\nleft_child=-1\nright_child=-2\nleaf_value=0 1\n\nend of trees\n"
    )


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


def floats_around(thresholds):
    with np.errstate(over="ignore"):
        near = np.array([*thresholds, "nan", "-nan", -0.0], float).astype(np.float32)
        return np.concatenate(
            [near, *(np.nextafter(near, np.float32(e)) for e in (-np.inf, np.inf))]
        )


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize(
    "inputs, thresholds, values",
    [
        ("int32", INTEGER_THRESHOLDS, np.array(INTEGERS, np.int32)),
        ("float32", FLOAT_THRESHOLDS, floats_around(FLOAT_THRESHOLDS)),
    ],
    ids=["int32", "float32"],
)
def test_every_kind_of_split_turns_as_in_lightgbm(inputs, thresholds, values, optimize):
    texts = [one_split(t, decision) for t in thresholds for decision in range(0, 12, 2)]
    code = generate_trees(texts, "trees", inputs=inputs, optimize=optimize)
    ctype = "int32_t" if inputs == "int32" else "uint32_t"
    library = host_library({**code.files, "run.c": EXPORTED.format(ctype)})
    scores = np.zeros((len(values), code.outputs), np.int32)
    for index in range(len(values)):
        library.run(pointer(values[index:]), pointer(scores[index]))
    column = values[:, None].astype(np.float64)
    expected = [parse_model(text).booster().predict(column, raw_score=True) for text in texts]
    assert np.array_equal(np.ldexp(scores, -code.fraction_bits), np.transpose(expected))


def test_probabilities_are_within_1e_4():
    source = (
        '#include "et_probability.h"\n'
        "void run(const int32_t *s, int bits, uint16_t *p)\n"
        "{ et_softmax_q15(s, 5, bits, p); p[5] = et_sigmoid_q15(s[0], bits); }\n"
    )
    library = host_library({**runtime("et_fixed.h", "et_probability.h"), "run.c": source})
    rng, answer = np.random.default_rng(0), np.zeros(6, np.uint16)
    for _ in range(2000):
        bits = int(rng.integers(31))
        scores = np.clip(rng.normal(0, 2.0 ** rng.uniform(bits - 2, bits + 6), 5), LOW, HIGH)
        scores = scores.astype(np.int32)
        library.run(pointer(scores), bits, pointer(answer))
        real = np.ldexp(scores, -bits)
        assert abs(answer / 32768 - [*softmax(real), expit(real[0])]).max() < 1e-4
