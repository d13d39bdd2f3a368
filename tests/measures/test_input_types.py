import numpy as np

from kaldi_mtd.measures.input_types import InputInterpreter, InputType
from support import make_posteriors


def test_interpreter_accepts_one_hot_posteriors():
    """Their values lie on a grid with a step of 1, but are not the result of rounding."""
    frames = np.eye(5, dtype=np.float32)[np.arange(200) // 9 % 5]
    assert InputInterpreter().interpret_matrix(frames) is frames


def test_interpreter_detects_type_from_first_non_empty_matrix():
    interpreter = InputInterpreter()
    interpreter.interpret_matrix(np.zeros((0, 0)))
    assert interpreter.input_type is InputType.AUTO
    interpreter.interpret_matrix(np.log(make_posteriors(50)))
    assert interpreter.input_type is InputType.LOG_POSTERIORS
