"""`pypto bench` on a task of our own, in the benchmark's format."""

import json

import numpy as np
import pytest

from orchestrator.tasks.folder import read_task
from orchestrator.tasks.inputs import draw
from support.designs import pypto

PROTO = """operator:
  inputs: [{name: x}]
  attrs: [{name: scale, type: float}]
  outputs: [{name: y}]
"""
CASES = """cases:
  - {case_id: 1, input_shape: [[4, 33]], dtype: [float32], attrs: {scale: 2}, value_range: [-1, 1]}
  - {case_id: 2, input_shape: [[2, 8]], dtype: [float16], attrs: {scale: 1e-1}}
  - {case_id: 3, input_shape: [[64, 64]], dtype: [bfloat16], attrs: {scale: 3}}
"""


def write_task(folder, body):
    folder.mkdir()
    (folder / "proto.yaml").write_text(PROTO)
    (folder / "cases.yaml").write_text(CASES)
    golden = f"import torch\n\n\ndef {folder.name}(x: torch.Tensor, scale: float):\n    {body}\n"
    (folder / "golden.py").write_text(golden)


def bench(root, *options, status=0):
    return pypto("bench", *options, "--out", "out", "--json", cwd=root, status=status).report


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("tasks")
    write_task(root / "scaled", "return torch.softmax(x.float() * scale, -1).to(x.dtype)")
    write_task(root / "spectrum", "return torch.linalg.svdvals(x) * scale")
    return root


def test_the_smallest_odd_case_passes_and_is_not_run_twice(root):
    (result,) = bench(root, "scaled", "--odd", "--smallest", 1)["results"]
    assert (result["case"], result["verdict"]) == (1, "pass") and result["estimated_us"] > 0
    (stored,) = root.glob("out/scaled/*/result.json")
    written = stored.stat().st_mtime_ns
    assert json.loads(stored.read_bytes())["format"] == 1
    assert bench(root, "scaled", "--case", 1)["results"][0]["verdict"] == "pass"
    assert stored.stat().st_mtime_ns == written


def test_an_estimate_alone_is_that_of_the_build_and_leaves_its_verdict(root):
    (built,) = bench(root, "scaled", "--case", 1)["results"]
    (result,) = bench(root, "scaled", "--case", 1, "--estimate-only")["results"]
    assert (result["verdict"], result["outputs"]) == ("estimated", [])
    assert result["estimated_us"] == built["estimated_us"]
    assert json.loads((root / "out/scaled/case1/result.json").read_bytes())["verdict"] == "pass"


def test_an_estimate_alone_follows_the_indices(tmp_path):
    write_task(tmp_path / "shuffled", "return x.repeat(99, 64)[x.flatten().argsort()] * scale")
    results = [
        bench(tmp_path, "shuffled", "--case", 1, *flags)["results"][0]
        for flags in ([], ["--estimate-only"])
    ]
    assert results[0]["estimated_us"] == results[1]["estimated_us"]


def test_a_golden_that_cannot_be_built_is_refused_by_name(root):
    (result,) = bench(root, "spectrum", "--case", 1, status=2)["results"]
    assert result["verdict"] == "refused" and "svd" in result["reason"]


def test_a_task_is_read_as_its_evaluator_reads_it(tmp_path):
    """Other names for the golden and its tensor, an idle attribute, and a range of one number."""
    write_task(folder := tmp_path / "loose", "return x")
    (folder / "proto.yaml").write_text(PROTO + "  schema: shifted(Tensor x) -> Tensor\n")
    (folder / "cases.yaml").write_text(CASES.replace("[-1, 1]", "[[3]]").replace("2}", "2, x: 5}"))
    (folder / "golden.py").write_text(
        "import torch\n\n\ndef get_input(x, **_):\n    return [x.T.contiguous()]\n\n\n"
        "def helper(x):\n    return x\n\n\ndef shifted(rows: torch.Tensor):\n    return rows + 1\n"
    )
    assert bench(tmp_path, "loose", "--case", 1)["results"][0]["verdict"] == "pass"


def test_a_task_for_several_devices_is_refused(tmp_path):
    write_task(folder := tmp_path / "gathered", "return x")
    (folder / "proto.yaml").write_text(PROTO.replace("name: scale", "name: world_size"))
    (result,) = bench(tmp_path, "gathered", status=2)["results"]
    assert result["verdict"] == "refused" and "several devices" in result["reason"]


def test_a_range_may_name_a_normal_distribution(tmp_path):
    write_task(folder := tmp_path / "normal", "return x")
    normal = "[{name: nd, mean: [50, 50], std: [2, 2]}]"
    (folder / "cases.yaml").write_text(CASES.replace("[-1, 1]", normal).replace("4, 33", "9000"))
    values = draw(read_task(folder).case(1).inputs["x"], np.random.default_rng(0))
    assert (values.mean(), values.std()) == pytest.approx((50, 2), abs=0.1)


@pytest.mark.parametrize("results", ["y", "y, y.sum(1)"])
def test_results_have_the_declared_dtype_and_round_as_the_rules_need(tmp_path, results):
    """With its probabilities in float16, attention misses the rule for values near zero."""
    body = "x = x.float(); y = (x @ x.T * scale).softmax(-1) @ x; return " + results
    write_task(folder := tmp_path / "attend", body)
    outputs = "{name: y, dtype: [float16]}" + ", {name: z, dtype: float32}" * ("," in results)
    (folder / "proto.yaml").write_text(PROTO.replace("{name: y}", outputs))
    case = "{case_id: 1, input_shape: [[1100, 16]], dtype: [float16], attrs: {scale: 0.01}"
    case += ", value_range: [-4, 4]}"
    (folder / "cases.yaml").write_text(f"cases: [{case}]")
    (result,) = bench(tmp_path, "attend")["results"]
    source = (tmp_path / "out/attend/case1/build/attend_impl.py").read_text()
    assert result["verdict"] == "pass" and "Unlike in the golden" not in source
    assert "y = torch.empty((1100, 16), dtype=torch.float16" in source
