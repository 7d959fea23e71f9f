"""Name what is wrong with a model's files before a framework blames another cause."""

from pathlib import Path

from padless.errors import UserError

_LFS_POINTER = b"version https://git-lfs."


def check_readable(*paths: Path) -> None:
    """Refuse a file that this account may not read, or a Git LFS pointer. It may be absent."""
    for path in paths:
        try:
            if not path.is_file():  # a pipe can be read only once
                continue
            with path.open("rb") as file:
                start = file.read(len(_LFS_POINTER))
        except PermissionError as error:
            raise UserError(
                f"This account has no permission to read {path}. Its owner can allow that with "
                f"`chmod -R a+rX` on {path.parent}."
            ) from error
        except OSError:
            continue
        if start == _LFS_POINTER:
            raise UserError(
                f"{path} is only a Git LFS pointer: its repository was cloned without Git LFS. "
                "Install Git LFS and run `git lfs pull` in that folder, or download the file."
            )
