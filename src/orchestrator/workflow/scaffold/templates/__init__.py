"""The text of a new design set."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import jinja2
import yaml

from orchestrator.building.output.rendering import markdown_text
from orchestrator.design.documents.yaml_tree import resolve
from pypto.graph.ir import Value


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Our reader takes more for a number or a null than YAML 1.1 does, as `none` and `1e3`."""
        style = None if resolve(text) == text else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def _flow(value: Any) -> str:
    """One line of YAML."""
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": sys.maxsize}
    return str(yaml.dump([value], Dumper=_Dumper, default_flow_style=True, **options)).strip()[1:-1]


def _entry(value: Value, name: str) -> str:
    shape = [extent if isinstance(extent, int) else str(extent) for extent in value.shape]
    return _flow({"name": name, "shape": shape, "dtype": value.dtype.value})


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orchestrator.workflow.scaffold"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": markdown_text, "flow": _flow, "entry": _entry, "repr": repr}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
