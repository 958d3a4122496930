"""Whole models through `torch.compile`, with every check on. Each row is a fresh process.

It needs `transformers` and `timm`, and downloads three models from Hugging Face.
`python benchmarks/models.py llama` prints one row's figures.
"""

import copy
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SENTENCES = ["A fused operator reads its input once.", "Laptops have no NPU."]
DECODER = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def compiled(model):
    import torch

    return torch.compile(model, backend="pypto")


def compared(model, **inputs):
    """The error is that of the first output, over the largest element of eager's."""
    import torch

    import pypto

    with torch.no_grad(), pypto.profile(trace_limit=0) as profile:
        ours, theirs = compiled(model.eval())(**inputs)[0], model(**inputs)[0]
    error = (ours.float() - theirs.float()).abs().max() / theirs.abs().max()
    kernels = len({launch.name for launch in profile.launches})
    return {"error": error.item(), "launches": len(profile.launches), "kernels": kernels}


def distilgpt2():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    model = AutoModelForCausalLM.from_pretrained(name)
    prompt = AutoTokenizer.from_pretrained(name)(SENTENCES[0][:-1], return_tensors="pt")
    options = {"max_new_tokens": 20, "min_new_tokens": 20, "do_sample": False}
    theirs = model.generate(**prompt, **options)
    model.forward = compiled(model.forward)
    is_same = torch.equal(model.generate(**prompt, **options), theirs)
    return {"is_same": is_same, "graphs": torch._dynamo.utils.counters["stats"]["unique_graphs"]}


def minilm():
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    inputs = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    return compared(AutoModel.from_pretrained(name), **inputs)


def resnet18():
    import timm
    import torch

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return compared(model, x=torch.randn(1, 3, 224, 224))


def decoder(kind, dtype="float32", layers="2"):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.for_model(kind, **DECODER, num_hidden_layers=int(layers))
    model = AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype))
    return compared(model, input_ids=torch.randint(512, (2, 24)))


def llama(*options):
    return decoder("llama", *options)


def mixtral(*options):
    return decoder("mixtral", *options)


def training():
    import torch
    from torch import nn

    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)
    model = nn.Sequential(nn.Embedding(96, 64), nn.TransformerEncoder(layer, 2), nn.Linear(64, 96))
    batches = torch.randint(96, (20, 4, 16))

    def losses(model, prepare):
        optimiser = torch.optim.AdamW(model.parameters(), 3e-3)
        loss_of = prepare(lambda x: nn.functional.cross_entropy(model(x).mT, (x + 1) % 96))
        for tokens in batches:
            (loss := loss_of(tokens)).backward()
            optimiser.step()
            optimiser.zero_grad()
            yield loss.item()

    ours, theirs = [*losses(copy.deepcopy(model), compiled)], [*losses(model, lambda f: f)]
    error = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    return {"error": error, "first": ours[0], "last": ours[-1]}


def measured(cache, *arguments):
    def cpu_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.perf_counter(), cpu_seconds()
    command, variables = [sys.executable, __file__, *arguments], {"PYPTO_CACHE_DIR": cache}
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    times = {"seconds": time.perf_counter() - start, "cpu": cpu_seconds() - used}
    return json.loads(done.stdout.splitlines()[-1]) | times


def rows():
    from pypto.runtime.toolchain import build_library

    with tempfile.TemporaryDirectory() as cache:
        built = build_library().parent
        Path(cache, built.parent.name).mkdir()
        Path(cache, built.parent.name, built.name).symlink_to(built)
        for state, limit in (("no kernel cached", 300), ("warm cache", 60)):
            x = measured(cache, "distilgpt2")
            text = f"{x['seconds']:.0f} s ({x['cpu']:.0f} CPU), {x['graphs']} graphs"
            is_met = x["is_same"] and x["seconds"] <= limit
            yield f"distilgpt2, 20 greedy tokens, {state}", text, f"Eager's, in {limit} s", is_met
        tolerances = {"float32": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}
        cases = [("minilm",), ("resnet18",)]
        cases += [(name, dtype) for name in ("llama", "mixtral") for dtype in tolerances]
        launches = {}
        for case in cases:
            x, limit = measured(cache, *case), tolerances.get(case[-1], tolerances["float32"])
            launches[case] = x["launches"]
            text = f"Error {x['error']:.1g}; {x['launches']} launches of {x['kernels']} kernels"
            text += f"; {x['cpu']:.0f} CPU s"
            yield ", ".join(case), text, f"{limit:g}", x["error"] <= limit
        each = measured(cache, "llama", "float32", "3")["launches"] - launches["llama", "float32"]
        yield "Launches for a Llama decoder layer", str(each), "8", each <= 8
        x = measured(cache, "training")
        text = f"Loss {x['first']:.2f} to {x['last']:.2f}, within {x['error']:.1g} of eager's"
        yield (
            "Two transformer layers, 20 steps",
            f"{text}; {x['cpu']:.0f} CPU s",
            "0.001",
            x["error"] <= 1e-3,
        )


if __name__ == "__main__":
    import torch

    del sys.path[0]  # transformers would take our kernels.py for a package of that name
    torch.manual_seed(0)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
