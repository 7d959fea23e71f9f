"""fp16's loss scaling. The scaler also runs on a CPU, where the products stay in fp32."""

import fairseq_bart.engine  # noqa: F401  # isort: skip

import math

import pytest
import torch

from fairseq_bart.corpus.options import NoiseOptions
from fairseq_bart.engine.bart import build_bart
from fairseq_bart.engine.options import parse_options
from fairseq_bart.engine.trainer import SteppedTrainer
from fairseq_bart.engine.unpadded import collate
from fairseq_bart.model.architecture import Architecture
from fairseq_bart.noise import noised_samples
from padless import UserError

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available")
SMALL = Architecture(32, 1, 1, 2, 2, 32, 32, 64)


@pytest.fixture
def batch(prepared):
    return collate([noised_samples(prepared, "train", NoiseOptions(), 64, 1).get(0)])


def scaled_trainer(prepared, *passed):
    own = ["--cpu", "--amp", "--amp-batch-retries=16", "--distributed-world-size=1"]
    return SteppedTrainer(build_bart(parse_options(SMALL, own, passed), prepared.vocabulary), False)


def test_a_healthy_run_survives_any_number_of_overflows(prepared, batch):
    trainer, passes = scaled_trainer(prepared, "--amp-scale-window=1"), []

    def overflow_every_other_pass(gradient):
        passes.append(None)
        return gradient * (torch.inf if len(passes) % 2 else 1)

    trainer.get_model().encoder.layers[0].fc1.bias.register_hook(overflow_every_other_pass)
    assert all(math.isfinite(trainer.step([batch], 1e-3).loss) for _ in range(20))
    assert (len(passes), trainer.get_num_updates()) == (40, 20)


def test_the_scale_starts_grows_and_resumes_as_the_options_say(prepared, batch, tmp_path):
    options = ("--amp-init-scale=8", "--amp-scale-window=3")
    trainer, scales = scaled_trainer(prepared, *options), []
    for step in range(7):
        if step == 4:
            trainer.save_checkpoint(str(tmp_path / "checkpoint.pt"), {})
            trainer = scaled_trainer(prepared, *options)
            trainer.restore(tmp_path / "checkpoint.pt")
        scales.append(trainer.optimizer.scaler.get_scale())
        trainer.step([batch], 1e-3)
    assert scales == [8, 8, 8, 16, 16, 16, 32]


def test_scaling_options_that_cannot_act_are_named(capsys):
    parse_options(SMALL, [], ["--amp-init-scale=8"])
    assert "--amp-init-scale acts only with --precision fp16" in capsys.readouterr().err
    with pytest.raises(UserError, match="--amp-scale-window must be 1 or more"):
        parse_options(SMALL, ["--amp"], ["--amp-scale-window=0"])
