"""Turns off the paths on which torch's LSTM and transformer layers are single ops of the CPU's."""

from __future__ import annotations

import threading

import torch


class _FastPathSwitch:
    """Torch's settings are the process's, so the last of the calls under way restores them."""

    def __init__(self) -> None:
        self._lock, self._calls, self._saved = threading.Lock(), 0, (True, True)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._saved = _exchanged(False, False)
            self._calls += 1

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                _exchanged(*self._saved)


def _exchanged(attention: bool, mkldnn: bool) -> tuple[bool, bool]:
    before = torch.backends.mha.get_fastpath_enabled(), torch._C._get_mkldnn_enabled()
    torch.backends.mha.set_fastpath_enabled(attention)
    torch._C._set_mkldnn_enabled(mkldnn)
    return before


WITHOUT_FAST_PATHS = _FastPathSwitch()
