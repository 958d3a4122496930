"""Upstream's switches for its own passes. We keep what is set, for programs that read it back."""

from __future__ import annotations

import warnings
from functools import partial
from types import SimpleNamespace
from typing import Any

from pypto.error import PyptoWarning
from pypto.frontend.enums import PassConfigKey

_UNSETTABLE = "printGraph dumpPassTimeCost preCheck postCheck disablePass healthCheck"
_configuration: dict[tuple[Any, ...], Any] = {}


def set_global_config(key: Any, value: Any) -> None:
    _configuration[key,] = value


def get_global_config(key: Any) -> Any:
    return _configuration.get((key,))


def set_pass_config(strategy: str, identifier: str, key: Any, value: Any) -> None:
    _configuration[strategy, identifier, key] = value


def get_pass_config(strategy: str, identifier: str, key: Any, default_value: Any) -> Any:
    return _configuration.get((strategy, identifier, key), default_value)


def get_pass_configs(strategy: str, identifier: str) -> SimpleNamespace:
    dumps = get_pass_config(strategy, identifier, PassConfigKey.KEY_DUMP_GRAPH, False)
    return SimpleNamespace(**dict.fromkeys(_UNSETTABLE.split(), False), dumpGraph=dumps)


set_pass_default_config = partial(set_pass_config, "", "")
get_pass_default_config = partial(get_pass_config, "", "")


def set_verify_golden_data(in_out_tensors: Any = None, goldens: Any = None) -> None:
    message = "set_verify_golden_data is ignored; compare the kernel's outputs on the host"
    warnings.warn(message, PyptoWarning, stacklevel=2)
