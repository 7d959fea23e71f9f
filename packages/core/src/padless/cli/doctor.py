"""`padless doctor`."""

from dataclasses import asdict
from typing import Literal

from padless.cli.command import JsonFlag, print_json
from padless.errors import UserError


def doctor(
    *,
    device: Literal["auto", "cpu", "cuda", "npu", "mps"] = "auto",
    quick: bool = False,
    timeout: float = 90,
    json: JsonFlag = False,
) -> None:
    """Say what will run on this machine, and how to mend what will not.

    Parameters
    ----------
    device
        Check only this kind of device.
    quick
        Read the set-up, but start no framework.
    timeout
        Seconds that a framework may take for its trial step.
    """
    from padless.devices.hardware import describe_hardware
    from padless.devices.problem import errors
    from padless.doctor.checkup import examine
    from padless.doctor.display import render

    if not 0 < timeout <= 86400:
        raise UserError(f"--timeout {timeout:g}: give a number of seconds, such as 90.")
    checkup = examine(None if device == "auto" else device, timeout, trials=not quick)
    if json:
        print_json(
            describe_hardware(checkup.machine)
            | {
                "packages": checkup.packages,
                "trials": [asdict(trial) for trial in checkup.trials],
                "problems": [asdict(problem) for problem in checkup.problems],
            }
        )
    else:
        print(render(checkup), flush=True)
    if stopping := errors(checkup.problems):
        count = "1 problem stops" if len(stopping) == 1 else f"{len(stopping)} problems stop"
        kinds = {problem.device for problem in stopping}
        where = "" if None in kinds else f" on {' and '.join(sorted(map(str, kinds)))}"
        raise UserError(f"{count} training{where}. Apply the fix, then run this again.")
