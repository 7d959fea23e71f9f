"""Named arrays in MindSpore's `.ckpt` format, which is protobuf and so holds no code."""

from pathlib import Path

from ms_lstm.architecture import Weights
from ms_lstm.runtime import Tensor, ms
from padless import UserError


def write_arrays(path: Path, arrays: Weights) -> None:
    entries = [{"name": name, "data": Tensor(array)} for name, array in arrays.items()]
    # MindSpore leaves the file readable by its owner alone. Give it a new file's usual mode.
    path.touch()
    mode = path.stat().st_mode
    ms.save_checkpoint(entries, str(path), crc_check=True)
    path.chmod(mode)


def read_arrays(path: Path) -> Weights:
    try:
        stored = ms.load_checkpoint(str(path), crc_check=True)
        return {name: parameter.asnumpy().copy() for name, parameter in stored.items()}
    except (OSError, ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is missing or damaged. Copy it again, or train again.") from error
