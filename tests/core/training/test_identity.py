"""A command keeps its run when a later version adds a setting or changes a default."""

from pathlib import Path
from typing import ClassVar

import pytest

from padless import UserError
from padless.runs.record import read_record
from toy import Toy, ToySettings, reviews

ROWS = reviews(40)


class LaterSettings(ToySettings):
    ADDED: ClassVar = ToySettings.ADDED | {"recipe": "plain", "time": None}
    FORMER_DEFAULTS: ClassVar = {"lr": 1.0}
    recipe: str = "auto"
    time: str | None = None
    lr: float = 0.5


class Later(Toy):
    SETTINGS = LaterSettings


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chosen(result):
    settings = read_record(result.run).settings
    return settings["recipe"], settings["lr"]


def test_the_same_command_finds_the_earlier_run(capsys):
    earlier = Toy().train(ROWS)
    assert Later().train(ROWS) == earlier
    assert "earlier defaults" in capsys.readouterr().err
    assert Later(recipe="plain", lr=1).train(ROWS) == earlier
    assert list(Path("runs").iterdir()) == [earlier.run]


@pytest.mark.parametrize(
    "given", [{"recipe": "auto"}, {"time": "2h"}, {"lr": 0.5}, {"overwrite": True}]
)
def test_asking_for_something_new_leaves_the_earlier_run_alone(given):
    earlier = Toy().train(ROWS)
    assert Later(**given).train(ROWS).run != earlier.run


def test_a_run_that_overwrite_began_is_the_one_that_goes_on():
    Toy().train(ROWS)
    newer = Later(overwrite=True).train(ROWS)
    assert Later().train(ROWS) == newer


def test_an_earlier_run_keeps_its_defaults_however_often_it_goes_on():
    Toy(out="run").train(ROWS)
    for epochs in (4, 5):
        result = Later(out="run", epochs=epochs).train(ROWS)
        assert (result.steps, chosen(result)) == (3 * epochs, ("plain", 1))
    with pytest.raises(UserError, match="--recipe was plain and is now auto"):
        Later(out="run", epochs=5, recipe="auto").train(ROWS)


def test_a_new_run_has_the_new_defaults_even_beside_one_that_asked_for_the_former():
    Later(recipe="plain", lr=1).train(ROWS)
    assert chosen(Later().train(ROWS)) == ("auto", 0.5)
