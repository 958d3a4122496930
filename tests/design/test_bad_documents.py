"""Bad input names the file, the line, the cause and a way forward."""

# One row of the table to a line.
# ruff: noqa: E501

import time
from pathlib import Path

import pytest

from orchestrator.base import limits
from orchestrator.base.errors import DesignError
from pypto.error import FeError
from support.designs import checked, copy_set, edit

SPEC, YAML, GOLDEN = "SPEC.md", "module_interfaces.yaml", "row_peak_golden.py"
FIRST_INPUT = "inputs: [{name: x, source: primary}]"

# The file to change, the change, and the code, place and words that are expected.
MISTAKES = [
    (YAML, "[{name: x, source: primary}]", "[{name: x, source: primary}", "D03", f"{YAML}:10", "brackets"),
    (YAML, "    name: move", "\tname: move", "D03", f"{YAML}:8", "indent with spaces"),
    (YAML, "op: row_peak", "op: row_peak\nop: other", "D07", f"{YAML}:3", "also given on line 2"),
    (YAML, "schema_version: 1", "schema_version: 2", "D04", f"{YAML}:1", "reads version 1"),
    (YAML, "final_outputs:", "finals:", "D04", f"{YAML}:1", "has no `final_outputs`"),
    (YAML, FIRST_INPUT, "inputs: [x]", "D04", f"{YAML}:10", "must be a mapping"),
    (YAML, "name: x, source", "name: z, source", "D05", f"{YAML}:10", "rule1: `z`"),
    (YAML, "moved, source: module_1", "moved, source: module_2", "D05", f"{YAML}:15", "rule2"),
    (YAML, "moved, source: module_1", "m, source: module_1", "D05", f"{YAML}:15", "it has moved"),
    (YAML, "peak, source: module_2", "peak, source: module_3", "D05", f"{YAML}:17", "rule3"),
    (YAML, "[R], dtype: float32}", "[R], dtype: float32}, {name: peak}", "D05", f"{YAML}:16", "rule4"),
    (YAML, "moved, shape: [R, C]", "moved, shape: [R, C/1]", "D05", f"{YAML}:11", "write `//`"),
    (YAML, "[R], dtype: float32", "[R], dtype: flaot32", "D05", f"{YAML}:16", "rule6"),
    (YAML, "id: 2", "id: 3", "D05", f"{YAML}:12", "write 2 here"),
    (YAML, "name: peak", "name: ../peak", "D04", f"{YAML}:16", "letters, digits"),
    (YAML, "x, shape: [R, C]", "x, shape: [R, C, 1]", "D06", f"{YAML}:4", "SPEC.md:21"),
    (YAML, "x, shape: [R, C]", "x, shape: [R, 100]", "D06", f"{YAML}:4", "write C"),
    (YAML, "gain, shape: [1]", "gain, shape: [2]", "D06", f"{YAML}:5", "same shape in both"),
    (YAML, "[1], dtype: float32", "[1], dtype: float16", "D06", f"{YAML}:5", "same dtype in both"),
    (YAML, "moved, shape: [R, C]", "moved, shape: [C, R]", "D08", f"{YAML}:11", f"{GOLDEN}:5"),
    (YAML, "[R], dtype: float32", "[R], dtype: float16", "D08", f"{YAML}:16", "makes it float32[R]"),
    (YAML, ", {name: gain, source: primary}", "", "D08", f"{YAML}:12", "add {name: gain, source: primary}"),
    (YAML, "{name: moved, source: module_1}, ", "", "D08", f"{YAML}:12", "add {name: moved, source: module_1}"),
    (GOLDEN, "moved", "shifted", "D08", f"{YAML}:11", "of that shape and dtype are x, shifted"),
    (GOLDEN, "return peak", "return peak, moved", "D08", f"{YAML}:17", "returns 2"),
    (SPEC, "op_name: row_peak", "op_name: ../../evil", "D04", f"{SPEC}:3", "cannot name"),
    (SPEC, "gain: [1]}", "gain: [1]", "D03", f"{SPEC}:6", "brackets"),
    (SPEC, "0.5}\n---", "0.5}", "D03", f"{SPEC}:1", "never closed"),
    (SPEC, "[float32]", "[float31]", "D04", f"{SPEC}:4", "such as float16"),
    (SPEC, "atol: 1e-4", "atol: tight", "D04", f"{SPEC}:7", "such as 1e-3"),
    (SPEC, "atol: 1e-4", "atol: -1", "D04", f"{SPEC}:7", "not negative"),
    (SPEC, "R: [1, 16]", "R: [16, 1]", "D04", f"{SPEC}:9", "[lowest, highest]"),
    (SPEC, "x: [4, 100]", "x: [4, 100, 1]", "D06", f"{SPEC}:6", "rank"),
    (SPEC, "x: [4, 100]", "x: [40, 100]", "D06", f"{SPEC}:6", "outside [1, 16]"),
    (SPEC, "x: [4, 100]", "z: [4, 100]", "D06", f"{SPEC}:6", "`z` is no input"),
    (SPEC, "shift: 0.5", "shift: 1/sqrt(Q)", "D04", f"{SPEC}:10", "`Q` has no value"),
    (SPEC, "shift: 0.5", "shift: __import__('os')", "D04", f"{SPEC}:10", "not arithmetic"),
    (SPEC, "| [R, C] |", "| [R, C |", "D04", f"{SPEC}:21", "brackets"),
    (SPEC, "| peak | [R] |", "| peak | [C] |", "D08", f"{SPEC}:28", "makes it float32[R]"),
    (SPEC, "| gain |", "| extra | [R] | float32 |\n| gain |", "D08", f"{SPEC}:22", "no parameter"),
    (GOLDEN, "x * 2 - shift", "np.sqrt(x)[:, :1] + x * shift", "D11", f"{SPEC}:21", "input_ranges"),
]  # fmt: skip


@pytest.mark.parametrize(("file", "old", "new", "code", "place", "words"), MISTAKES)
def test_mistake(tmp_path, file, old, new, code, place, words):
    design = copy_set("row_peak", tmp_path)
    edit(design / file, old, new)
    with pytest.raises(DesignError) as raised:
        checked(design)
    error = raised.value
    assert (error.problem.value, error.location.short) == (code, place)
    assert words in error.cause


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("np.linalg.svd(x)[0]", "not supported"),
        ("x + np.random.rand()", "random"),
        ("x * len(x) * sum(1 for _ in range(x.shape[1]))", "dynamic axis"),
        ("x +", "SyntaxError"),
    ],
)
def test_golden_that_cannot_be_traced(tmp_path, new, words):
    design = copy_set("row_peak", tmp_path)
    edit(design / GOLDEN, "x * 2 - shift", new)
    with pytest.raises(FeError, match=words) as raised:
        checked(design)
    assert raised.value.location.short == f"{GOLDEN}:5"


@pytest.mark.parametrize("name", [SPEC, "DESIGN.md", GOLDEN])
def test_missing_file(tmp_path, name):
    design = copy_set("row_peak", tmp_path)
    (design / name).unlink()
    with pytest.raises(DesignError, match=f"{name} is missing"):
        checked(design)


def test_an_empty_spec_does_not_build_on_default_tolerances(tmp_path):
    design = copy_set("row_peak", tmp_path)
    (design / SPEC).write_text("\n")
    with pytest.raises(DesignError, match="the SPEC is empty"):
        checked(design)


def test_two_yamls_that_differ(tmp_path):
    design = copy_set("row_peak", tmp_path)
    (design / "eval").mkdir()
    (design / "eval" / YAML).write_text((design / YAML).read_text())
    checked(design)
    edit(design / "eval" / YAML, "name: move", "name: shift")
    with pytest.raises(DesignError, match="they differ; keep one"):
        checked(design)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_other_encodings_are_named(tmp_path, encoding):
    design = copy_set("g2_rms_norm", tmp_path)
    (design / SPEC).write_bytes(
        (design / SPEC).read_text(encoding="utf-8").encode(encoding, "replace")
    )
    with pytest.raises(DesignError, match="save it again with the encoding UTF-8") as raised:
        checked(design)
    assert Path(raised.value.location.file).name == SPEC


def aliases(merge):
    level = "{{<<: [{0}, {0}, {0}, {0}]}}" if merge else "[{0}, {0}, {0}, {0}]"
    lines = (f"a{n}: &a{n} {level.format(f'*a{n - 1}')}\n" for n in range(1, 15))
    return "a0: &a0 {k: 1}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (SPEC, "# row_peak", "x" * limits.DOCUMENT_BYTES),
        (YAML, "op: row_peak", "deep: " + "[" * 100_000),
        (YAML, "op: row_peak", "loop: &loop [*loop]"),
        (YAML, "op: row_peak\n", aliases(merge=False)),
        (YAML, "op: row_peak\n", aliases(merge=True)),
        (SPEC, "op_name: row_peak\n", aliases(merge=False)),
    ],
    ids=["size", "nesting", "recursion", "aliases", "merges", "aliases in front matter"],
)
def test_limits_refuse_at_once(tmp_path, file, old, new):
    design = copy_set("row_peak", tmp_path)
    edit(design / file, old, new)
    started = time.process_time()
    with pytest.raises(DesignError) as raised:
        checked(design)
    assert raised.value.problem.value == "D09"
    assert time.process_time() - started < 5


def test_oversized_case_is_refused_before_anything_is_allocated(tmp_path):
    design = copy_set("row_peak", tmp_path)
    edit(design / SPEC, "dynamic_axes_ranges: {R: [1, 16], C: [1, 1000]}\n", "")
    edit(design / SPEC, "[4, 100]", "[1000000, 1000000]")
    with pytest.raises(DesignError, match="3,725 GiB") as raised:
        checked(design)
    assert raised.value.location.short == f"{SPEC}:6"
