import pytest
import swanlab
from pydantic import TypeAdapter, ValidationError
from swanlab.sdk.internal.pkg.constraints import ProjectName

from padless import UserError
from toy import Toy, reviews


def test_offline_tracking_writes_into_the_run_and_keeps_standard_output_clean(tmp_path, capfd):
    Toy(out=tmp_path, tracker="swanlab", epochs=1).train(reviews(40))
    out, err = capfd.readouterr()
    assert out == ""
    assert "SwanLab failed" not in err
    assert any(file.stat().st_size for file in (tmp_path / "swanlog").rglob("*.swanlab"))


def test_a_trackers_failure_is_reported_once_and_training_goes_on(tmp_path, monkeypatch, capsys):
    def refuse(*arguments, **options):
        raise ConnectionError("gone")

    monkeypatch.setattr(swanlab.Run, "log", refuse)
    result = Toy(out=tmp_path, tracker="swanlab").train(reviews(40))
    assert result.steps == 9
    assert capsys.readouterr().err.count("SwanLab failed (gone)") == 1


@pytest.mark.parametrize("project", ["情感分析", "my project", "a/b", "x" * 101])
def test_a_project_that_swanlab_would_refuse_is_refused_before_training(project):
    with pytest.raises(ValidationError):
        TypeAdapter(ProjectName).validate_python(project)
    with pytest.raises(UserError, match=r"(?s)project.*ASCII letters"):
        Toy(tracker="swanlab", project=project)
    Toy(project=project), Toy(tracker="swanlab", project="a-1_b+c.d", name="情感分析")
