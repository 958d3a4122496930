"""`pypto run`, `check`, `status`, `lint` and `explain`."""

import ml_dtypes
import numpy as np
import pytest

from support.commands import cli
from support.designs import edit, pypto, write_set


@pytest.fixture
def inputs(tmp_path):
    x = np.random.default_rng(0).standard_normal((21, 1333), np.float32)
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    np.save(tmp_path / "gain.npy", np.float32([3]))
    np.save(tmp_path / "wide.npy", x.astype(np.float64))
    (tmp_path / "text.npy").write_text("1,2,3")
    return x


def test_run(built, inputs):
    arguments = ["--input", "x=x.npy", "--input", "gain=gain.npy", "--param", "shift=1e1"]
    built.pypto("run", *arguments, "--save", "results")
    expected = (inputs * 2 - 10).max(axis=1) * 3
    np.testing.assert_allclose(np.load(built.root / "results" / "peak.npy"), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--input gain=gain.npy", "add --input x=FILE.npy"),
        ("--input gain=gain.npy --input y=x.npy", "it has x, gain"),
        ("--input gain=gain.npy --input x=wide.npy", "holds float64, but `x` is float32"),
        ("--input gain=gain.npy --input x=text.npy", "not an array that numpy.save wrote"),
        ("--input gain=x.npy --input x=x.npy", "do not fit"),
        ("--input gain=gain.npy --input x=x.npy --param shift=high", "--param shift=high"),
        ("--input x=absent.npy", "does not exist"),
    ],
)
def test_run_refuses(built, inputs, arguments, words):
    assert words in built.pypto("run", *arguments.split(), "--save", "results", status=2).stderr
    assert not (built.root / "results").exists()


def test_run_builds_first_and_reads_bfloat16(tmp_path):
    write_set(tmp_path / "op", "## Inputs\n- x: [N] bf16\n", "(x):\n    y = x + x\n    return y")
    x = np.arange(50).astype(ml_dtypes.bfloat16)
    np.save(tmp_path / "x.npy", x)
    report = pypto("run", "op", "--input", "x=x.npy", "--save", ".", "--json", cwd=tmp_path).report
    assert report["outputs"]["y"] == {"file": "y.npy", "shape": [50], "dtype": "bfloat16"}
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy").view(x.dtype), x + x)


def test_check_shows_facts_and_writes_nothing(fresh):
    lines = [" ".join(line.split()) for line in fresh.pypto("check").stdout.split("\n")]
    assert "input x [R, C] float32 module_interfaces.yaml:4, SPEC.md:21" in lines
    assert [path.name for path in fresh.root.iterdir()] == ["row_peak"]


def test_status_finds_the_build(built, monkeypatch):
    monkeypatch.chdir(built.root)
    for arguments in ([], ["row_peak"], [built.out], ["--out", built.out]):
        assert cli("status", *arguments, "--json")["status"] == "verified"
    edit(built.implementation(12), "x * 2.0", "x * 3.0")
    phases = cli("status", "--json")["phases"]
    assert [phase["verdict"] for phase in phases] == ["pass", "pending", "pending"]
    assert "run `pypto build` first" in cli("status", "elsewhere", status=2)


def test_lint_compares_a_file_with_its_design(built):
    edit(built.implementation(), "row_peak_wrapper(x, gain", "row_peak_wrapper(gain, x")
    (finding,) = cli("lint", built.implementation(), "--json", status=1)["findings"]
    assert (finding["rule"], finding["severity"]) == ("OL50", "S1")
    assert (
        "def row_peak_wrapper"
        in built.implementation().read_text().split("\n")[finding["line"] - 1]
    )


def test_explain():
    assert "pypto.loop" in cli("explain", "ol45")
    assert len(cli("explain", "--json")["codes"]) > 70
    assert "no known code" in cli("explain", "nonsense", status=2)
