"""Design sets of each generation and layout, and the same sets as people save and type them."""

import re

import pytest

from support.designs import SETS, checked, copy_set, facts

UNDERSTOOD = {
    "g1_leaky": {
        "input x": "[..., LAST] float16 / float32",
        "scalar slope": "0.2, passed at run time",
        "tolerance y": ["atol 0.001, rtol 0.002"],
        "case other": [
            "LEADING=32, LAST=96, slope=0.1",
            "LEADING=512, LAST=96",
            "LEADING=2048, LAST=4096",
        ],
        "tiling M1 leaky": "vector [16, 96]",
    },
    "g2_rms_norm": {
        "operator rms_norm": "front matter",
        "input x": "[B, S, 256] float16 / float32",
        "input weight": "[256] float16 / float32",
        "binding weight": "`gamma` at SPEC.md:44, by position",
        "scalar epsilon": "1e-05, passed at run time",
        "dynamic axis B": "from 1 to 8",
        "tolerance y": ["atol 0.002, rtol 0.002 for float16", "atol 1e-05, rtol 1e-05 for float32"],
        "case P0": ["B=2, S=24"],
        "tiling M1 rms_norm": "vector [8, 256]",
    },
    "g3_norm_proj": {
        "golden norm_proj_golden": "torch",
        "input w": "[256, 128] bfloat16",
        "scalar eps": "1e-06, passed at run time",
        "dynamic axis B": "from 1 to 4096",
        "tolerance y": ["atol 0.0001, rtol 0.0078125"],
        "case P0": ["B=3", "B=130"],
        "case other": ["B=5", "B=7, eps=1e-05"],
        "tiling M1 normalise": "block B: 32; vector [16, 256]",
        "tiling M2 project": "block B: 32; vector [32, 128]; cube [32, 32] [64, 256] [128, 128]",
    },
    "g4_bias_gelu": {
        "input b": "[64, 96] float16",
        "range bias": "[-1, 1]",
        "dynamic axis M": "from 1 to 2048",
        "case P0": ["M=40", "M=3"],
        "module M1 product": "acc: float32[M, 96]",
        "tiling M1 product": "block M: 32; cube [32, 32] [64, 64] [96, 96]",
        "tiling M2 activate": "block M: 32; vector [16, 96]",
    },
    "free_row_stats": {
        "operator row_stats": "no front matter",
        "input values": "[rows, 200] float32",
        "range values": "(0, inf)",
        "input weights": "[200] float32",
        "dynamic axis rows": "from 1 to 10000",
        "output top": "[rows, 1] float32",
        "tolerance mean": ["atol 1e-05, rtol 0.0001"],
        "case other": ["rows=3", "rows=600"],
    },
    "free_embedding": {
        "input table": "[500, 64] bfloat16",
        "range ids": "[0, V)",
        "dynamic axis B": "from 1 to 8",
        "dynamic axis S": "from 1 to 256",
        "tolerance out": ["atol 0, rtol 0"],
    },
    "pro_scaled_add": {
        "operator scaled_add": "machine contract",
        "input v": "[M, 64] float32",
        "range v": "[0, 4]",
        "scalar alpha": "1/sqrt(N), passed at run time",
        "case P0": ["M=8, alpha=0.5", "M=77"],
        "tiling M2 add": "vector [8, 64]",
    },
    "nested": {
        "input x": "[NUM_ROWS * 2, 24, 16] float32",
        "input gain": "[1, 24, 16] float32",
        "tolerance out": ["atol 0.0001, rtol 0.0001"],
        "case P0": ["NUM_ROWS=3"],
    },
    "not": {
        "operator not": "front matter",
        "input x": "[M, 100] bool",
        "case P0": ["M=4", "M=33"],
        "tiling M1 not": "vector [4, 128]",
    },
    "terse_matmul": {
        "input w": "[48, 80] float16",
        "dynamic axis M": "from 1 to 300",
        "tolerance out": ["atol 0.00195312, rtol 0.00195312"],
        "tiling M1 linear": "block M: 16; cube [16, 16] [48, 48] [80, 80]",
    },
    "row_peak": {
        "input gain": "[1] float32",
        "scalar shift": "0.5, passed at run time",
        "tiling M2 reduce": "block R: 1; block C: 64; vector [1, 32]",
    },
}


def test_every_set_has_expectations():
    assert sorted(UNDERSTOOD) == sorted(path.name for path in SETS.iterdir())


@pytest.mark.parametrize("name", UNDERSTOOD)
def test_set_is_understood(name):
    found = facts(SETS / name)
    assert {key: found.get(key) for key in UNDERSTOOD[name]} == UNDERSTOOD[name]


def full_width(text):
    return text.translate(str.maketrans(",()[]", "，（）［］")).replace(": ", "：")


def shouted(text):
    """Headings, column titles and dtypes."""
    text = re.sub(r"^#+ .*$|^\|.*\|$(?=\n\|[-:| ]+$)", lambda m: m[0].upper(), text, flags=re.M)
    return re.sub(r"\b(b?float|fp|bf|int)\d+", lambda match: match[0].upper(), text)


RETYPED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "full-width punctuation": full_width,
    "upper case": shouted,
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "no-break spaces": lambda text: text.replace(", ", ",\u00a0"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("change", RETYPED)
@pytest.mark.parametrize("name", UNDERSTOOD)
def test_retyped_documents_read_the_same(name, change, tmp_path):
    design = copy_set(name, tmp_path)
    suffixes = (".md", ".yaml", ".py") if change in ("crlf", "bom") else (".md", ".yaml")
    for path in design.rglob("*"):
        if path.suffix in suffixes:
            path.write_bytes(RETYPED[change](path.read_text(encoding="utf-8")).encode())
    assert facts(design) == facts(SETS / name)


def test_file_names_in_another_case(tmp_path):
    design = copy_set("row_peak", tmp_path)
    for old, new in [("SPEC.md", "Spec.MD"), ("module_interfaces.yaml", "Module_Interfaces.yml")]:
        (design / old).rename(design / new)
    assert facts(design) == facts(SETS / "row_peak")


@pytest.mark.parametrize("part", ["docs", "docs/SPEC.md"])
def test_a_document_or_its_folder_names_the_set(part):
    assert facts(SETS / "free_embedding" / part) == facts(SETS / "free_embedding")


def test_golden_in_a_separate_tests_tree(tmp_path):
    design = copy_set("row_peak", tmp_path / "docs")
    tests = tmp_path / "tests" / "ops"
    tests.mkdir(parents=True)
    (design / "row_peak_golden.py").rename(tests / "row_peak_golden.py")
    (tests / "other_golden.py").write_text("raise SystemExit\n")
    assert facts(design) == facts(SETS / "row_peak")


def test_each_fact_names_its_line():
    places = {(f.topic, f.name): f.places for f in checked(SETS / "g2_rms_norm").facts}
    for key, text in [
        (("input", "weight"), "| gamma |"),
        (("scalar", "epsilon"), "default_params"),
        (("tiling", "M1 rms_norm"), "set_vec_tile_shapes("),
    ]:
        with open(places[key][0].file, encoding="utf-8") as file:
            assert text in file.readlines()[places[key][0].line - 1]


def test_differences_between_documents_are_noted():
    notes = "\n".join(checked(SETS / "g2_rms_norm").notes)
    assert "DESIGN.md:6: atol 0.005, rtol 0.005 here, but the gates use atol 0.002" in notes
    assert "DESIGN.md:5: NUM_ROWS is no dynamic axis" in notes
