import pytest

from learners import open_learner, weights_of


@pytest.mark.parametrize("scale", [1, 10])
def test_the_head_can_learn_at_a_multiple_of_the_rate(encoder, scale):
    with open_learner(encoder, head_lr_scale=scale, weight_decay=0) as learner:
        before = weights_of(learner)
        learner.update(1, 1e-3)
        moved = {name: (w - before[name]).abs().max() for name, w in weights_of(learner).items()}
    # Adam's first step is as long as the rate.
    assert moved["classifier.weight"] == pytest.approx(scale * 1e-3, rel=0.01)
    assert moved["classifier.bias"] == pytest.approx(scale * 1e-3, rel=0.01)
    assert moved["bert.pooler.dense.weight"] == pytest.approx(1e-3, rel=0.01)
    assert len(learner.optimizer.param_groups) == (2 if scale == 1 else 4)
