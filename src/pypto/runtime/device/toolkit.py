"""Finds CANN, the vendor's toolkit."""

from __future__ import annotations

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from pypto.error import MachineError

INSTALL_FOLDERS = (Path("/usr/local/Ascend"), Path(os.path.expanduser("~/Ascend")))
RUNNING = "running on an NPU"
USE_THE_MODEL = "set PYPTO_RUN_MODE=sim to run on the CPU model"


@dataclass(frozen=True)
class Toolkit:
    home: Path

    @property
    def bisheng(self) -> Path | None:
        folders = [str(self.home / "bin"), *os.get_exec_path()]
        found = shutil.which("bisheng", path=os.pathsep.join(folders))
        return Path(found) if found else None

    @property
    def acl(self) -> Path | None:
        path = self.home / "lib64" / "libascendcl.so"
        return path if path.is_file() else None

    @property
    def is_set_up(self) -> bool:
        """Whether this process has its environment, without which its libraries miss each other."""
        return self.home == _chosen_home()

    @property
    def setup_lines(self) -> list[str]:
        """For a POSIX shell."""
        for folder in (self.home, self.home.parent):
            if (script := folder / "set_env.sh").is_file():
                return [f"source {shlex.quote(str(script))}"]
        return [
            f"export ASCEND_HOME_PATH={shlex.quote(str(self.home))}",
            'export PATH="$ASCEND_HOME_PATH/bin:$PATH"',
            'export LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"',
        ]

    def lacks(self, part: str) -> MachineError:
        return MachineError(
            f"the CANN in {self.home} has no {part}; install the whole toolkit, or {USE_THE_MODEL}"
        )


def _chosen_home() -> Path | None:
    chosen = os.environ.get("ASCEND_HOME_PATH")
    return Path(chosen).absolute() if chosen else None


def find_toolkit() -> Toolkit | None:
    """The one that ASCEND_HOME_PATH names, else the one that the installer left."""
    chosen = _chosen_home()
    usual = [x / name for x in INSTALL_FOLDERS for name in ("cann", "ascend-toolkit/latest")]
    return next((Toolkit(home) for home in ([chosen] if chosen else usual) if home.is_dir()), None)


def require_toolkit(purpose: str = RUNNING, otherwise: str = USE_THE_MODEL) -> Toolkit:
    toolkit = find_toolkit()
    if toolkit is None:
        chosen = _chosen_home()
        absence = f"ASCEND_HOME_PATH names {chosen}, which is not there" if chosen else None
        raise MachineError(
            f"{purpose} needs CANN, and {absence or 'this machine has none'}. Install it and "
            f"source its set_env.sh, or {otherwise}"
        )
    if not toolkit.is_set_up:
        lines = "".join(f"\n    {line}" for line in toolkit.setup_lines)
        raise MachineError(f"{purpose} needs CANN's environment. Set it up first:{lines}")
    return toolkit
