"""From a model to a design."""

import json

import pytest
import torch
from torch_backend.kit import compiled, names

import pypto
from support.commands import cli

SCRIPT = """
import torch

layers = {"<b>norm": torch.nn.LayerNorm(32), "project": torch.nn.Linear(32, 48)}
model = torch.nn.ModuleDict(layers)
forward = torch.compile(lambda x: model["project"](model["<b>norm"](x)), backend="pypto")
with torch.no_grad():
    for rows in (3, 40, 9):
        x = torch.randn(rows, 32)
        torch._dynamo.mark_dynamic(x, 0)
        forward(x)
    torch.compile(lambda x: x.exp(), backend="pypto")(torch.ones(5))
"""


def test_llama_generates_with_a_growing_cache():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 64}
    config = transformers.LlamaConfig(
        **sizes, num_hidden_layers=1, num_attention_heads=2, num_key_value_heads=1
    )
    model, prompt = transformers.LlamaForCausalLM(config).eval(), torch.tensor([[3, 9, 4]])

    def logits():
        options = {"output_logits": True, "return_dict_in_generate": True}
        return model.generate(prompt, min_new_tokens=5, max_new_tokens=5, **options).logits

    theirs, model.forward = logits(), compiled(model.forward)
    with pypto.profile(trace_limit=0) as profile:
        torch.testing.assert_close(logits(), theirs)
    each = len(launches := names(profile.launches)) // 5
    assert each <= 8
    assert launches[-each:] == launches[2 * each : 3 * each]


def test_a_profiled_kernel_becomes_a_design(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "model.py").write_text(SCRIPT)
    assert "pypto new build/model --kernel 1" in cli("profile", "model.py")
    first, second = json.loads((tmp_path / "build/model/kernels.json").read_text())["kernels"]
    assert first["launches"] == 3
    assert sorted(first["modules"]) == ["model.<b>norm", "model.project"]
    assert first["estimated_us"] > second["estimated_us"] and second["modules"] == ["model.py:12"]
    page = (tmp_path / "build/model/report.html").read_text()
    assert "&lt;b&gt;norm" in page and "<b>" not in page

    assert "rank from 1 to 2" in cli("new", "build/model", "--kernel", 3, status=2)
    cli("new", "build/model", "--kernel", 1, "--name", "norm_project")
    assert "dynamic_axes: [n0]" in (tmp_path / "designs/norm_project/SPEC.md").read_text()
    assert cli("build", "designs/norm_project", "--json")["status"] == "verified"
