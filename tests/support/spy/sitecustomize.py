"""On PYTHONPATH, makes every process note its syncs, renames and links in $SPY_LOG."""

import json
import os


def _note(*event):
    log = os.open(os.environ["SPY_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(log, f"{json.dumps(event)}\n".encode())
    os.close(log)


def _sync(descriptor, real=os.fsync):
    real(descriptor)
    _note("sync", os.fstat(descriptor).st_ino)


def _naming(real):
    def name(source, target):
        file, folder = os.stat(source).st_ino, os.stat(os.path.dirname(target)).st_ino  # noqa: PTH116, PTH120
        real(source, target)
        _note("name", file, folder, str(target))

    return name


os.fsync, os.replace, os.link = _sync, _naming(os.replace), _naming(os.link)
