import pytest

from padless import UserError
from padless.config import load_settings
from padless.fitting.settings import ClassifierSettings as Settings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.toml", 'data = "x.csv"\nlr = 2e-5\nbatch-size = 4\nseed = 1\npositive_label = 1'),
        ("a.json", '{"data":"x.csv", "lr":2e-5, "batch_size":4, "seed":1, "positive_label":1}'),
        ("a.yaml", "data: x.csv\nlr: 2e-5\nbatch_size: 4\nseed: 1\npositive_label: 1"),
    ],
)
def test_flags_beat_the_config_file_which_beats_defaults(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    # A flag wins even when it repeats the default.
    settings, data = load_settings(Settings, Settings(seed=42), tmp_path / name)
    assert (settings.seed, settings.batch_size, settings.lr, settings.clip) == (42, 4, 2e-5, 1)
    assert (data, settings.positive_label) == ("x.csv", "1")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("epoch = 2", "'epoch' is not a setting. Did you mean 'epochs'"),
        ("learning_rate = 2", "Did you mean 'lr'"),
        ("lr = -1", "a.toml: lr -1: must be greater than 0"),
        ("lr = nan", "finite"),
        ("lr = ", "a.toml does not parse"),
    ],
)
def test_a_wrong_config_file_is_explained(tmp_path, content, words):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(UserError, match=words):
        load_settings(Settings, None, tmp_path / "a.toml")


def test_a_wrong_value_is_named_by_its_flag():
    with pytest.raises(UserError, match="--batch-size 0"):
        load_settings(Settings, {"batch_size": 0})
