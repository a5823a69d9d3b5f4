"""Failures that a user can act on. Each message is one line: the cause, then what to do."""


class QuadrankError(Exception):
    """The work could not be done."""

    exit_status = 1
    worker = ""  # the address of the worker that raised it, if one did


class UsageError(QuadrankError):
    """The call, the config or the query is wrong."""

    exit_status = 2


class UnknownDomainError(UsageError):
    """There is no domain of that name."""


class UnknownPageError(UsageError):
    """No answer may show a page of that address."""


class StorageError(QuadrankError):
    """A file is damaged or cannot be written. The message names it."""


class NoSnapshotError(QuadrankError):
    """Nothing has been ranked yet, or the snapshot that was named is gone."""


class ModelError(QuadrankError):
    """The embedding model, or the extra that runs it, is missing or unusable."""


class WorkerLostError(QuadrankError):
    """A worker did not answer, or has forgotten the work in hand. Starting over may succeed."""


def describe_os_error(error: OSError) -> str:
    return f"{error.filename or 'cannot go on'}: {error.strerror or error}"
