"""The one exception that means "not a bug"."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UserError(Exception):
    """The input or the set-up is wrong. The message names the cause and the cure.

    A command prints it without a traceback and exits with status 2.
    """
