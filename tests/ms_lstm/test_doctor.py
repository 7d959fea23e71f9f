import pytest

from ms_lstm.sibling import SIBLING
from padless.devices.ascend.cann import find_cann
from padless.devices.device import Device
from padless.doctor.checkup import examine, run_trial


@pytest.mark.slow
def test_doctor_takes_a_real_step_in_mindspore():
    checkup = examine("cpu", limit=300)
    [trial] = [trial for trial in checkup.trials if trial.package == "ms_lstm"]
    assert (trial.status, trial.output) == ("ok", "")
    assert "mindspore" in trial.versions


@pytest.mark.slow
def test_the_real_error_of_mindspore_without_cann_is_recognised():
    if find_cann():
        pytest.skip("this machine has CANN")
    trial, problems = run_trial(SIBLING, Device("npu", "absent"), limit=300)
    assert trial.status == "failed"
    assert [problem.code for problem in problems] == ["cann-missing"]
