"""The pytest plugin for tile kernels: `--backend`, `--platform` and their fixtures.

It is loaded into every project that pytest runs, so it stays out of the way. An option is added
only if it is used and nobody else has declared it, and a conftest's fixtures hide these.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

_OPTIONS: dict[str, dict[str, Any]] = {
    "--backend": {"default": "Model", "choices": ("Model", "NPU"), "help": "Model, or NPU"},
    "--platform": {"default": "Ascend950PR_9599", "help": "the chip (Ascend950PR_9599)"},
    "--device": {"default": 0, "type": int, "help": "the id of the NPU (0)"},
    "--runs": {"default": 1, "type": int, "help": "the value of the `runs` fixture (1)"},
    "--torch-seed": {"default": 0, "type": int, "help": "the seed for torch (0)"},
    "--profile": {"default": False, "action": "store_true", "help": "time the `profiler` blocks"},
    "--profile-path": {"default": None, "help": "a folder for the profiler's tables and traces"},
    "--compile-only": {"default": False, "action": "store_true", "help": "compile, never launch"},
}
_PACKAGES = ("asctile", "asc2")
_OURS = pytest.StashKey[list[str]]()
_TIMES = pytest.StashKey[list[str]]()


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    yield  # the project's conftest has declared its own by now
    known, unknown = parser.parse_known_and_unknown_args(args)
    wanted = {word.partition("=")[0] for word in unknown}
    if known.help:
        wanted |= {name for name in _OPTIONS if early_config.getoption(name, ...) is ...}
    early_config.stash[_OURS] = [name for name in _OPTIONS if name in wanted]
    for name in early_config.stash[_OURS]:
        parser.getgroup("asctile", "AscTile kernels").addoption(name, **_OPTIONS[name])


def _option(config: pytest.Config, name: str) -> Any:
    return config.getoption(name, _OPTIONS[name]["default"])


def _is_ours(config: pytest.Config, name: str) -> bool:
    """False if a conftest or another plugin declares it, and so decides what it means."""
    return name in config.stash.get(_OURS, []) or config.getoption(name, ...) is ...


def _chosen(config: pytest.Config, kind: str) -> Any:
    from pypto.asctile import target

    try:
        return target.member(getattr(target, kind), _option(config, f"--{kind.lower()}"))
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "no_set_platform: do not call asctile.set_platform first")
    if "--platform" in config.stash.get(_OURS, []):
        _chosen(config, "Platform")


@pytest.fixture(scope="session")
def backend(pytestconfig: pytest.Config) -> Any:
    return _chosen(pytestconfig, "Backend")


@pytest.fixture(scope="session")
def platform(pytestconfig: pytest.Config) -> Any:
    return _chosen(pytestconfig, "Platform")


@pytest.fixture(scope="session")
def device_id(pytestconfig: pytest.Config) -> Any:
    return _option(pytestconfig, "--device")


@pytest.fixture(scope="session")
def runs(pytestconfig: pytest.Config) -> Any:
    return _option(pytestconfig, "--runs")


@pytest.fixture(scope="session")
def torch_seed(pytestconfig: pytest.Config) -> Any:
    return _option(pytestconfig, "--torch-seed")


@pytest.fixture
def require_c310(platform: Any) -> Callable[..., None]:
    """A function that skips the test unless the platform is an Ascend 950."""
    from pypto.asctile.target import CompilationArch, platform_to_arch

    def require(chip: Any = platform) -> None:
        if platform_to_arch(chip) is not CompilationArch.C310:
            pytest.skip("this needs an Ascend 950")

    return require


@pytest.fixture
def profiler(request: pytest.FixtureRequest) -> Iterator[Any]:
    """`with profiler.profile():` times the launches inside, under `--profile`."""
    config, test = request.config, request.node.nodeid
    if not _option(config, "--profile"):
        yield SimpleNamespace(profile=nullcontext)
        return
    from pypto.asctile.profiling import Profiler, task_time_median

    folder = _option(config, "--profile-path")
    timer = Profiler(folder and Path(folder, re.sub(r"\W+", "_", test)))
    yield timer
    if tasks := timer.last_result.tasks:
        kind = "estimated" if tasks[0].is_estimate else "measured"
        line = f"{test}: {task_time_median(tasks, skip=1):.2f} us {kind}"
        config.stash.setdefault(_TIMES, []).append(line)


def _tests_tiles(item: pytest.Item) -> bool:
    """Whether the test's file uses the language, or a kernel written in it."""
    if not any(name in sys.modules for name in _PACKAGES):
        return False
    from pypto.asctile.kernel import JITFunction

    values = vars(getattr(item, "module", None) or SimpleNamespace()).values()
    packages = [sys.modules.get(name) for name in _PACKAGES if name in sys.modules]
    is_asked = bool(item.config.stash.get(_OURS, []))
    return is_asked or any(type(x) is JITFunction or any(x is p for p in packages) for x in values)


@pytest.fixture(autouse=True)
def _asctile_platform(request: pytest.FixtureRequest) -> Iterator[None]:
    config = request.config
    if not _tests_tiles(request.node):
        yield
        return
    from pypto.asctile import target

    before = target.current_target()
    is_ours = all(_is_ours(config, name) for name in ("--backend", "--platform", "--device"))
    # A file that has chosen for itself, on import, is overruled only from the command line.
    is_open = before == target.Target() or config.stash.get(_OURS, [])
    if is_ours and is_open and not request.node.get_closest_marker("no_set_platform"):
        chosen = _chosen(config, "Backend"), _chosen(config, "Platform")
        target.set_platform(*chosen, _option(config, "--device"), check=False)
    if _is_ours(config, "--torch-seed") and (torch := sys.modules.get("torch")):
        torch.manual_seed(_option(config, "--torch-seed"))
    with pytest.MonkeyPatch.context() as patch:
        if _compiles_only(config):
            patch.setenv("PYASC_DRY_RUN", "1")
        yield
    target.set_platform(before.backend, before.platform, before.device_id, check=False)


def _compiles_only(config: pytest.Config) -> bool:
    return "--compile-only" in config.stash.get(_OURS, [])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if _compiles_only(item.config) and type(outcome.exception) is AssertionError:
        outcome.force_exception(pytest.skip.Exception("compiled, but not run or compared"))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if times := config.stash.get(_TIMES, []):
        terminalreporter.write_sep("=", "kernel times")
        for line in times:
            terminalreporter.write_line(line)
