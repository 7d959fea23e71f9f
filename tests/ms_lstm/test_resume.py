import signal

import pytest

from ms_lstm import Classifier


@pytest.fixture(scope="module")
def settings(tiny):
    return tiny | {"num_layers": 2, "dropout": 0.3, "epochs": 4, "weight_decay": 0.01}


@pytest.fixture(scope="module")
def undisturbed(topics, settings, tmp_path_factory):
    return Classifier(**settings).train(topics["train"], out=tmp_path_factory.mktemp("whole")).run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "save_every", "status"),
    [(signal.SIGKILL, 1, -9), (signal.SIGKILL, 1000, -9), (signal.SIGINT, 1000, 130)],
    ids=["killed within an epoch", "killed back to an epoch's end", "interrupted"],
)
def test_a_stopped_run_resumes_bit_for_bit(
    number,
    save_every,
    status,
    topics,
    settings,
    undisturbed,
    train_until,
    weights,
    logged,
    tmp_path,
):
    run = tmp_path / "run"
    settings = settings | {"out": run, "save_every": save_every}
    process = train_until(topics["train"], settings, step=3)
    process.send_signal(number)
    assert process.wait(60) == status
    assert 3 <= len(logged(run, "train")) < 28

    Classifier(**settings).train(topics["train"])
    assert weights(run) == weights(undisturbed)
    for split in ("train", "valid"):
        assert logged(run, split) == logged(undisturbed, split)


def test_a_loss_that_overflows_stops_the_run_with_advice(topics, tiny, flags, command, tmp_path):
    settings = tiny | {"lr": 1e37, "out": tmp_path / "run"}
    status, _, err = command("train", topics["train"], *flags(settings))
    assert (status, "Lower --lr" in err) == (2, True)
    assert not (tmp_path / "run" / "best_model").exists()
