"""Errors that commands and pages show without a traceback."""


class FauxlensError(Exception):
    """Something a user can put right. The message names the file or setting, and the remedy."""

    exit_status = 1


class UsageError(FauxlensError):
    """An argument that cannot be right, such as an unknown name."""

    exit_status = 2


class BusyError(FauxlensError):
    """Another command is working in the workspace."""

    exit_status = 75  # EX_TEMPFAIL in sysexits.h


class UnreadableImageError(FauxlensError):
    """A file that gives no picture. The message is the reason alone, as `v_images.status` holds it."""


class UnreachableError(FauxlensError):
    """Object storage did not answer, or refused. That says nothing about any file, so the step must stop."""
