"""The text files of an export."""

from __future__ import annotations

import re
from typing import Literal

import jinja2

from orchestrator.building.output.rendering import markdown_text
from orchestrator.workflow.export.contract import Contract
from orchestrator.workflow.export.recording import WrapperCall
from orchestrator.workflow.export.tiling_code import TilingWriter, string
from pypto.chips import find_chip
from pypto.exported import manifest as manifests
from pypto.exported.manifest import Manifest, encode_attribute
from pypto.graph.ir import STATUS_BYTES
from pypto.lower import cpp
from pypto.runtime.device import bisheng

Backend = Literal["model", "npu"]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(text=markdown_text, comment=cpp.comment, string_literal=string)


def render_sources(
    contract: Contract, manifest: Manifest, backend: Backend, example: WrapperCall
) -> dict[str, str]:
    chip, stem = find_chip(contract.platform), manifest.name
    body = TilingWriter(contract, manifest).body()
    values = {
        "contract": contract,
        "manifest": manifest,
        "manifest_json": manifest.model_dump_json(),
        "op": manifest.op_type,
        "backend": backend,
        "chip": chip,
        "device_options": bisheng.code_options(chip.arch),
        "labels": [launch.label for launch in contract.launches],
        "tensor_names": [x.name for x in (*manifest.inputs, *manifest.outputs)],
        "scalar_count": (manifest.status_offset - manifest.scalars_offset) // 4,
        "status_words": STATUS_BYTES // 4 * any(variant.failures for variant in manifest.variants),
        "most_axes": manifests.MOST_AXES,
        "error_bytes": manifests.ERROR_BYTES,
        "mark": manifests.mark,
        "sources_mark": manifests.SOURCES_MARK,
        "tiling_body": body,
        "helpers": TilingWriter.helpers(body),
        "example_inputs": example.input_types(manifest),
        "example_attributes": {
            x.name: encode_attribute(example.arguments[x.name])
            for x in manifest.attributes
            if not x.has_default
        },
    }
    templates = {
        f"op_host/{stem}_api.h": "operator.h",
        f"op_host/{stem}_tiling.cpp": "tiling.cpp",
        f"op_host/{stem}_launch.asc": "launch.asc",
        f"op_host/{stem}_model.cpp": "model.cpp",
        "op_host/arguments.h": "arguments.h",
        "op_host/manifest.h": "manifest.h",
        "CMakeLists.txt": "CMakeLists.txt",
        "README.md": "README.md",
    }
    files = {
        name: _TEMPLATES.get_template(f"{x}.j2").render(values) for name, x in templates.items()
    }
    for launch, variant in zip(contract.launches, manifest.variants, strict=True):
        # All variants are linked together, so each entry needs a name of its own.
        entry = rf"(__global__ .*\bvoid ){launch.compiled.entry}\("
        files[variant.file] = re.sub(
            entry, rf"\g<1>{variant.entry}(", launch.compiled.source, count=1
        )
    return files
