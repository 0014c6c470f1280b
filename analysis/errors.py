"""The error that users see."""


class PqtlsError(Exception):
    """Bad input or a missing prerequisite: printed without a traceback, with exit status 2.

    The message is plain text that names the cause and the remedy.
    """
