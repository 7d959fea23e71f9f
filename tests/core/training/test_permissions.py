import errno
import os
import stat
from pathlib import Path

import pytest

from padless import UserError
from padless.runs.atomic import write_folder
from padless.runs.model_files import check_readable


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o022, 0o077])
def test_what_a_framework_writes_follows_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        with write_folder(tmp_path / "model") as draft:
            (draft / "inner").mkdir(0o700)
            (draft / "inner/weights").touch(0o400)
    finally:
        os.umask(before)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o777 & ~umask, 0o777 & ~umask, 0o666 & ~umask]


def test_a_file_of_another_account_is_named_and_a_missing_one_is_left(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    check_readable(tmp_path / "weights")
    (tmp_path / "weights").touch()
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"no permission.*weights"):
        patch.setattr(Path, "open", refuse)  # root reads a file of any mode
        check_readable(tmp_path / "weights")
