"""Which settings a run goes on with, also when a later version has other defaults."""

from pathlib import Path

import pytest

from padless import UserError
from padless.runs.record import read_record
from toy import Toy, ToyLearner, ToySettings, reviews

pytestmark = pytest.mark.slow

ROWS = reviews(40)


class LaterSettings(ToySettings):
    schedule_free: bool = True
    lr: float = 0.5


class Later(Toy):
    SETTINGS = LaterSettings


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chosen(result):
    settings = read_record(result.run).settings
    return settings["schedule_free"], settings["lr"]


def interrupted(monkeypatch, data=ROWS, **settings):
    with monkeypatch.context() as patch:
        update = ToyLearner.update
        patch.setattr(ToyLearner, "update", lambda s, n, lr: update(s, n, lr) if n < 5 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            Toy(out="run", **settings).train(data)


def test_a_command_without_out_starts_a_new_run_with_the_new_defaults():
    earlier, later = Toy().train(ROWS), Later().train(ROWS)
    assert later.run != earlier.run and chosen(later) == (True, 0.5)


def test_a_run_that_out_names_keeps_its_defaults_however_often_it_goes_on(capsys):
    earlier = Toy(out="run").train(ROWS)
    assert Later(out="run").train(ROWS) == earlier
    for epochs in (4, 5):
        result = Later(out="run", epochs=epochs).train(ROWS)
        assert (result.steps, chosen(result)[1]) == (3 * epochs, 1)
    with pytest.raises(UserError, match=r"--lr was 1.0 and is now 0.5"):
        Later(out="run", epochs=5, lr=0.5).train(ROWS)


def test_an_unfinished_run_resumes_from_its_own_settings_and_data(monkeypatch, capsys):
    Path("rows.tsv").write_text("".join(f"{text}\t{label}\n" for text, label in ROWS))
    settings = {"lr": 0.3, "epochs": 4, "seed": 7, "valid_fraction": 0.25}
    whole = Toy(out="whole", **settings).train("rows.tsv")
    interrupted(monkeypatch, "rows.tsv", **settings)
    assert Toy(out="run").train().metrics == whole.metrics
    assert "goes on with its own --epochs 4, --lr 0.3" in capsys.readouterr().err


def test_a_finished_run_is_not_passed_off_for_one_without_its_flags():
    Toy(out="run", lr=0.3).train(ROWS)
    with pytest.raises(UserError, match=r"--lr was 0.3 and is now 1.0"):
        Toy(out="run").train(ROWS)


@pytest.mark.parametrize(
    ("settings", "kept"), [({}, 1), ({"folds": 2}, 0), ({"keep_checkpoints": True}, 3)]
)
def test_a_finished_run_keeps_only_the_checkpoint_that_it_can_go_on_from(settings, kept):
    Toy(out="run", **settings).train(ROWS)
    assert len(list(Path("run").rglob("step-*"))) == kept
