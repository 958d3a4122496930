"""The pytest plugin, and `pypto verify`."""

import subprocess
import sys

import pytest

from support.commands import cli

KERNEL = """import numpy as np
import asctile

@asctile.jit
def fill(out):
    asctile.copy_out(asctile.full([8], 3.0), asctile.global_tensor(out, [8]), [0])

out = np.zeros(8, np.float32)
"""
TESTS = """
def test_fill(backend, platform, profiler, runs, require_c310):
    with profiler.profile():
        for _ in range(runs):
            fill[1](out)
    assert (out == 3).all() and backend is asctile.Backend.Model
    assert fill.get_compiled().platform == platform.value == "Ascend910B4"

def test_skipped(require_c310):
    require_c310()
    assert False
"""


def run_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


def test_the_plugin_supplies_options_and_fixtures(tmp_path):
    (tmp_path / "test_fill.py").write_text(KERNEL + TESTS)
    said = run_pytest(
        tmp_path, "--backend", "Model", "--platform=Ascend910B4", "--profile", "--runs=2"
    )
    assert "1 passed, 1 skipped" in said and "us estimated" in said


@pytest.mark.parametrize(("folder", "options"), [(".", ["--backend", "cuda"]), ("deep/down", [])])
def test_the_plugin_gives_way_to_a_conftest(tmp_path, folder, options):
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / "conftest.py").write_text(
        "import pytest\n"
        "def pytest_addoption(parser): parser.addoption('--backend', default='cuda')\n"
        "@pytest.fixture\n"
        "def backend(request): return request.config.getoption('--backend')\n"
    )
    (tmp_path / folder / "test_own.py").write_text(
        "import asctile\n"
        "def test_own(backend, device_id): assert (backend, device_id) == ('cuda', 0)"
    )
    assert "1 passed" in run_pytest(tmp_path, *options)


def script(tmp_path, ending):
    (tmp_path / "script.py").write_text(KERNEL + ending)
    return tmp_path / "script.py"


def test_verify_outranks_the_scripts_own_choice(tmp_path):
    ending = "asctile.set_platform('NPU', 'Ascend910B3')\n"
    ending += "fill[1](out)\nprint('said')\nassert out[0] == 3"
    for options, platform in [([], "Ascend910B3"), (["-v", "Ascend910B4"], "Ascend910B4")]:
        report = cli("verify", script(tmp_path, ending), "-r", "Model", *options, "--json")
        assert (report["status"], report["launches"][0]["platform"]) == ("PASS", platform)


def test_verify_passes_its_flags_to_a_script_that_takes_them(tmp_path):
    ending = "import sys\nassert sys.argv[1:] == ['-r', 'Model', '-v', 'Ascend910B2']\nfill[1](out)"
    assert "PASS" in cli("verify", script(tmp_path, ending))


def test_verify_runs_a_test_file(tmp_path):
    (tmp_path / "test_fill.py").write_text(KERNEL + TESTS)
    command = [sys.executable, "-m", "pypto_cli", "verify", "test_fill.py", "-v", "Ascend910B4"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "1 passed" in said and "fill_kernel  Ascend910B4" in said


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("fill[1](out)\nassert out[0] == 4, 'wrong'", 1, "script.py:10: error"),
        ("fill[1](out)\nraise SystemExit(5)", 1, "status 5"),
        ("fill[1](out[:4])", 1, "out_of_bounds"),
        ("fill[1](3)", 2, "script.py:6"),
        ("", 2, "launched no kernel"),
        ("def (", 2, "script.py:9"),
        ("import no_such_package", 3, "no_such_package"),
    ],
)
def test_verify_fails(tmp_path, ending, status, words):
    assert words in cli("verify", script(tmp_path, ending), status=status)


def test_verify_without_the_backend_checks_statically_and_says_so(tmp_path):
    said = cli("verify", script(tmp_path, "raise SystemExit"), "-r", "NPU", status=3)
    assert "NOT RUN" in said and "statically" in said and "PASS" not in said
    mistakes = "asctile.copy_inn(out)\nasctile.copy_in(out)\n"
    mistakes += "asctile.jit(debgu=True)\nfrom asc import TPipe"
    report = cli("verify", script(tmp_path, mistakes), "-r", "NPU", "--json", status=2)
    found = {problem["line"]: problem["cause"] for problem in report["problems"]}
    assert list(found) == [9, 10, 11, 12]
    assert (
        "did you mean copy_in" in found[9] and "'offsets'" in found[10] and "'debug'" in found[11]
    )


def test_verify_on_a_device(tmp_path, cann):
    report = cli(
        "verify", script(tmp_path, "fill[1](out)\nassert out[0] == 3"), "-r", "NPU", "--json"
    )
    assert [launch["is_estimate"] for launch in report["launches"]] == [False]
