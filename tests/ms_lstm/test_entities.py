import pytest

from ms_lstm import Classifier
from padless import UserError
from tagged import sentences, write


def test_entities_are_refused_with_the_command_that_trains_them(tmp_path):
    with pytest.raises(UserError, match=r"The LSTM is for labels of whole texts.*hf-trainer train"):
        Classifier(out=tmp_path / "run").train(write(tmp_path / "rows.jsonl", sentences(20)))
    assert not (tmp_path / "run").exists()
