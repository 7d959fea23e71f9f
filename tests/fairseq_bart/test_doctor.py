import pytest

from padless.doctor.checkup import examine


@pytest.mark.slow
def test_doctor_takes_a_real_step_in_fairseq():
    checkup = examine("cpu", limit=300)
    [trial] = [trial for trial in checkup.trials if trial.package == "fairseq_bart"]
    assert (trial.status, trial.output) == ("ok", "")
    assert "fairseq" in trial.versions
