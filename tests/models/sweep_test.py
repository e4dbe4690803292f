"""The benchmark's random ops and chains, for their answers alone."""

from dataclasses import replace

import pytest
from contest import fault_of
from draw import draw


@pytest.mark.parametrize("number", range(200))
def test_gives_the_answers_of_onnx_runtime(number):
    case = draw(0, number)
    assert fault_of(case) == "", case


@pytest.mark.parametrize("number", range(10))
def test_one_wrong_element_is_noticed(number):
    case = draw(0, number)
    wrong = case.results[0].array.copy()
    wrong.flat[-1] = 2 * abs(wrong).max() + 1 if wrong.dtype.kind == "f" else not wrong.flat[-1]
    case.results[0] = replace(case.results[0], array=wrong)
    assert fault_of(case).endswith("differs")


def test_the_seed_decides_the_cases():
    def models(seed):
        return [draw(seed, number).model() for number in range(5)]

    assert models(1) == models(1)
    assert not set(models(1)) & set(models(2))
