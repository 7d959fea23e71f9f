import pytest

from padless.doctor.checkup import examine


@pytest.mark.slow
def test_doctor_takes_a_real_step_in_torch():
    checkup = examine("cpu", limit=300)
    [trial] = [trial for trial in checkup.trials if trial.package == "hf_trainer"]
    assert (trial.status, trial.output) == ("ok", "")
    assert "torch" in trial.versions
