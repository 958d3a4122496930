"""A project's kernel for one dtype combination and one tiling key, as the model's source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pypto.chips import find_chip
from pypto.error import FeError
from pypto.projects import enums
from pypto.projects.definitions import Combination, TilingStruct
from pypto.projects.kernel_facts import Instantiation, KernelFacts
from pypto.projects.kernel_object import KernelObject
from pypto.runtime import host_api
from pypto.runtime.sources import Source

_INCLUDE = Path(__file__).with_name("include")
_QUALIFIERS = {
    "AIV_ONLY": "__vector__",
    "AIC_ONLY": "__cube__",
    "MIX_AIV_1_0": "__mix__(0, 1)",
    "MIX_AIC_1_0": "__mix__(1, 0)",
    "MIX_AIC_1_1": "__mix__(1, 1)",
    "MIX_AIC_1_2": "__mix__(1, 2)",
}
_TWO_SIDED = ("MIX_AIC_1_1", "MIX_AIC_1_2")
_ASKS_FOR_SIDE = re.compile(r"\b(?:__DAV_\w*(?:VEC|CUBE)__|g_coreType)\b")
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:el)?if\b(?:.*\\\n)*.*", re.MULTILINE)
_CUBE = r"Mmad|Matmul|MatmulImpl"
_VECTOR = r"VECIN|VECOUT|VECCALC|UB|Matmul"
_ACROSS_CORES = r"SyncAll|CrossCore\w+|IBSet|IBWait|WaitPreBlock"
_SHORT_FORMATS = {"FORMAT_NZ": enums.NUMBERS["FORMAT_FRACTAL_NZ"]}


class KernelBuild:
    def __init__(self, carried: KernelObject, combination: Combination, key: int = 0) -> None:
        self.carried, self.operator = carried, carried.operator
        self.combination, self.key = combination, key
        self.entry = f"{self.operator.op_type}_{key}"

    @cached_property
    def parameters(self) -> list[str]:
        operator = self.operator
        outputs = (
            x.name + "_ref" * (operator.updated_input(x) is not None) for x in operator.outputs
        )
        shapes = ["output_shapes"] * any(x.is_shaped_by_kernel for x in operator.outputs)
        return [*(x.name for x in operator.inputs), *outputs, *shapes, "workspace", "tiling"]

    @cached_property
    def facts(self) -> KernelFacts:
        source = self._source(["#define PYPTO_READING_KERNEL"], [], ["AIC", "AIV"])
        expanded = source.expanded(find_chip(self.carried.platform).arch)
        return KernelFacts(expanded, self.combination, len(self.operator.inputs))

    def sources(self, hinted_type: str | None = None) -> list[Source]:
        """One, unless the kernel is mixed and asks at compile time which side it is on. Then they
        are the cube's, the vector's, and one whose last argument holds the other two's entries.

        `hinted_type` is msKL's `kernel_type`, which counts if the kernel states none.
        """
        self._check_entry()
        keys = self.facts.instantiations()
        if self.key not in keys and (keys or self.facts.mentions("ASCENDC_TPL_ARGS_DECL")):
            raise FeError(
                f"{self.carried.main} has no kernel for the tiling key {self.key}; "
                f"it has {', '.join(map(str, keys)) or 'none for these dtypes'}"
            )
        chosen = keys.get(self.key, Instantiation())
        kernel_type = chosen.kernel_type or self.facts.default_kernel_type()
        kernel_type = kernel_type or self._inferred_type(hinted_type)
        if kernel_type not in _QUALIFIERS:
            raise FeError(f"{self.carried.main}: this chip has no KERNEL_TYPE_{kernel_type}")
        template = f"<{', '.join(chosen.arguments)}>" if chosen.arguments else ""
        tensors = [f"tensor{at}" for at in range(len(self.parameters) - 2)]
        declared = ", ".join(f"GM_ADDR {name}" for name in (*tensors, "workspace", "tiling"))
        passed = ", ".join([*tensors, "AscendC::GetUserWorkspace(workspace)", "tiling"])
        head = f'extern "C" __global__ {_QUALIFIERS[kernel_type]} void {self.entry}({declared}'
        wrapper = [
            f"{head}) {{",
            "    AscendC::SetSysWorkspace(workspace);",
            f"    ::{self.operator.entry}{template}({passed});",
            "}",
        ]
        name, struct = f"{self.operator.op_type}.o", [*self._default_struct(chosen)]
        sides = ["AIC", "AIV"] if kernel_type in _TWO_SIDED else re.findall("AI[CV]", kernel_type)
        groups = [[side] for side in sides] if _ASKS_FOR_SIDE.search(self._text) else [sides]
        sources = [replace(self._source(struct, wrapper, x), name=name) for x in groups]
        if len(sources) == 1:
            return sources
        dispatch = f"""#include "kernel_operator.h"
{head}, GM_ADDR entries) {{
    void* arguments[] = {{&{", &".join([*tensors, "workspace", "tiling"])}}};
    ((void (**)(void**))entries)[ASCEND_IS_AIV](arguments);
}}"""
        return [*sources, Source(dispatch, name)]

    def _check_entry(self) -> None:
        entry, count = self.operator.entry, self.facts.parameter_count(self.operator.entry)
        if count != len(self.parameters):
            found = "no such __global__ function" if count is None else f"one of {count} parameters"
            raise FeError(
                f"{self.operator.op_type} needs the entry {entry}({', '.join(self.parameters)}), "
                f"and {self.carried.main} has {found}"
            )

    def _inferred_type(self, hint: str | None) -> str:
        """The vendor's build tells it from the instructions."""
        mentions = self.facts.mentions
        uses_cube = hint != "vec" if hint else mentions(_CUBE)
        uses_vector = hint != "cube" if hint else mentions(_VECTOR) and not self._is_cube_only
        if uses_cube and uses_vector:
            return "MIX_AIC_1_2"
        side = "AIC" if uses_cube else "AIV"
        return f"MIX_{side}_1_0" if mentions(_ACROSS_CORES) else f"{side}_ONLY"

    @cached_property
    def _text(self) -> str:
        return "\n".join(
            [*self.carried.files.values(), *(f"#define {x}" for x in self.carried.defines)]
        )

    @cached_property
    def _is_cube_only(self) -> bool:
        return re.search(r"(?m)^\s*#\s*define\s+ASCENDC_CUBE_ONLY\b", self._text) is not None

    def _default_struct(self, chosen: Instantiation) -> Iterator[str]:
        registered = next((x.name for x in self.carried.structs), None)
        if struct := chosen.struct or self.facts.default_struct() or registered:
            yield f"#define PYPTO_TILING_STRUCT {struct}"
        elif self.facts.mentions("GET_TILING_DATA"):
            raise FeError(
                f"{self.carried.main} uses GET_TILING_DATA, which needs REGISTER_TILING_DEFAULT "
                f"there, or REGISTER_TILING_DATA_CLASS({self.operator.op_type}, ...) in op_host"
            )

    def _source(self, head: list[str], tail: list[str], sides: list[str]) -> Source:
        carried = self.carried
        main = carried.unpacked(carried.main)
        lines = [
            *head,
            "#define PYPTO_OPERATOR_KERNEL",
            f"#define TILING_KEY_VAR {self.key}UL",
            '#include "undocumented.h"',
            '#include "kernel_operator.h"',
            '#include "compiler_builtins.h"',
            '#include "operator_kernel.h"',
            *self._macros(),
            *self._side_macros(sides),
            *dict.fromkeys(x for struct in carried.structs for x in _definitions(struct)),
            f'#include "{main.name}"',
            *tail,
        ]
        folders = [path for x in carried.include_dirs if (path := carried.unpacked(x)).is_dir()]
        folders += [_INCLUDE, host_api.FOLDER / "include"]
        text = "\n".join(lines)
        return Source(text, carried.main, main.parent, tuple(carried.defines), tuple(folders))

    def _macros(self) -> Iterator[str]:
        for name, dtype, layout in zip(self.parameters, *self.combination, strict=False):
            yield f"#define DTYPE_{name.upper()} {enums.kernel_type_name(dtype)}"
            yield f"#define ORIG_DTYPE_{name.upper()} {dtype}"
            yield f"#define FORMAT_{name.upper()} {layout}"
        # One that the kernel qualifies or declares is an enumerator to it, unless `#if` reads it.
        used = set(re.findall(r"\b(?:DT|FORMAT)_\w+", self._text))
        tested = set(re.findall(r"\w+", " ".join(_CONDITION.findall(self._text))))
        for name, number in (enums.NUMBERS | _SHORT_FORMATS).items():
            own = rf"::\s*{name}\b|\b{name}\s*=[^=]|#\s*define\s+{name}\b"
            if name in tested or (name in used and not re.search(own, self._text)):
                yield f"#ifndef {name}\n#define {name} {number}\n#endif"

    def _side_macros(self, sides: list[str]) -> Iterator[str]:
        family = "C220" if find_chip(self.carried.platform).arch == 2201 else "C310"
        for unit in ("CUBE" if side == "AIC" else "VEC" for side in sides):
            yield f"#define __DAV_{unit}__ 1\n#define __DAV_{family}_{unit}__ 1"
        if len(sides) == 1:
            yield f"#undef g_coreType\n#define g_coreType ::AscendC::{sides[0]}"


def _definitions(struct: TilingStruct) -> Iterator[str]:
    """The kernel's side of a class of the macro form, after those that it holds."""
    if Path(__file__).parents[1] in Path(struct.file).resolve().parents:
        yield '#include "kernel_tiling/kernel_tiling.h"'  # one of the high-level API's
        return
    members, end = [], 0
    for member in struct.members:
        if isinstance(member.type, TilingStruct):
            yield from _definitions(member.type)
        if member.offset > end:
            members.append(f"uint8_t {member.name}_padding[{member.offset - end}];")
        kind = member.type if isinstance(member.type, str) else member.type.name
        members.append(f"{kind} {member.name}{f'[{member.count}]' * bool(member.count)};")
        end = member.offset + member.size
    yield f"""#pragma pack(push, 1)
struct {struct.name} {{ {" ".join(members)} }};
#pragma pack(pop)
static_assert(sizeof({struct.name}) == {max(end, 1)}, "the host has another layout");"""
