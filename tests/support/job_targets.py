"""What the executors' tests run."""

import os
import time
from pathlib import Path

from pypto.error import FeError
from pypto.source import Location


def shout(source, folder, on_event):
    on_event(f"reading {source.resolve()}")
    folder.mkdir(exist_ok=True)
    (folder / "old.txt").unlink(missing_ok=True)
    (folder / "loud.txt").write_text(f"{source.read_text().upper()} from {source.resolve()}")
    seen = sorted(path.name for path in source.resolve().parent.iterdir())
    return {"folder": folder.resolve(), "seen": seen, "platform": os.environ.get("PYPTO_PLATFORM")}


def refuse(source, on_event):
    raise FeError(f"{source.resolve()} is wrong", Location(str(source.resolve()), 1))


def crash(on_event):
    os._exit(7)


def wait_for(signal, on_event, folder=None):
    """`signal` is text, so that it names the very same file on a cluster of this machine."""
    on_event("blocked")
    deadline = time.monotonic() + 120
    while not Path(signal).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    for name in ("first.txt", "second.txt") if folder else ():
        (folder / name).write_text("the job's")
    return Path(signal).exists()
