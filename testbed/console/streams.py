"""Standard output and standard error, whatever becomes of their reader."""

import errno
import io
import os
import sys
from typing import Any, TextIO

# A pipe without its reader, a terminal that has hung up, and a closed stream.
_NO_READER = (errno.EPIPE, errno.EIO, errno.EBADF)


class _LastingFile(io.FileIO):
    """Drops what nobody is left to read. A table that does not fit on its disk is an error."""

    _failed = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self.fileno() == 1 and error.errno not in _NO_READER and not self._failed:
                self._failed = True  # Python tries the same bytes again as it exits.
                raise
            return len(data)


def _lasting(descriptor: int, old: TextIO | None) -> TextIO:
    if old is None:  # It was closed, and the next file to be opened would get its number.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    buffer = io.BufferedWriter(_LastingFile(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, old.encoding if old else None, "replace", line_buffering=True)


def outlive_streams() -> None:
    """Lets a command finish, with its own exit status, whatever becomes of what it prints.

    The reader may leave (`| head`), a stream may be closed, and its encoding may lack a character.
    """
    sys.stdout, sys.stderr = _lasting(1, sys.stdout), _lasting(2, sys.stderr)
