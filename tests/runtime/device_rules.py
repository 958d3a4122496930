"""What the device compiler rejects and a host compiler accepts, looked for in Ascend C."""

import re
import shutil
import subprocess
from pathlib import Path

import networkx as nx

import pypto.runtime

_BANNED = {
    "double": r"\bdouble\b|(?<![\w.])(?:\d+\.\d*(?:e[-+]?\d+)?|\.\d+|\d+e[-+]?\d+)(?![\w.])",
    "a C++ feature that device code lacks": r"\b(?:virtual|new|delete|typeid|throw|std|static)\b",
    "a name that is not in every release": r"\b(?:INFINITY|NAN|__builtin_\w+|NumericLimits)\b",
    "another header": r'#include\s*(?!\s|"kernel_operator.h")',
    "the model's own interface": r"\b(?:pypto_model|view_)\b",
    "a pointer without __gm__": r"(?<!__gm__ )(?<!__gm__ const )\b\w+\*",
    "a mutable global": r"(?m)^(?!constexpr|using|struct|template|extern|__aicore__|#|[\s{}]).+;",
    "a function without __aicore__": r"(?m)^(?!.*__aicore__|.*__global__)\w.*\(",
    "a call that needs a TPipe": r"\b(?:TPipe|TQue|TBuf|Reduce(?:Sum|Max|Min)|CreateVecIndex)\b",
    "a reserved event id": r"\bEVENT_ID[67]\b",
    "an event that the manual does not list": (
        r"HardEvent::(?:MTE2_FIX|FIX_MTE[23]|FIX_S|M_S|FIX_FIX|V_V|M_V|V_M|MTE1_V|V_MTE1)\b"
    ),
}
# Scalar arithmetic on half, and scalar conversions to bfloat16_t, stop compiling.
_STRICTER = {
    "    operator float() const;": "    explicit operator float() const;",
    "    bfloat16_t(float value);": "    bfloat16_t(float value) = delete;",
    "return bfloat16_t(value);": "return {};",
    "fraction(value) {}": "fraction(float(value)) {}",
    "set_dequantise_scale(scale)": "set_dequantise_scale(float(scale))",
}
_API = ("AscendC::", "pypto_model::", "half::", "bfloat16_t::")


def strict_headers(folder):
    shutil.copytree(Path(pypto.runtime.__file__).with_name("model") / "include", folder / "include")
    for header in folder.rglob("*.h"):
        text = header.read_text()
        for old, new in _STRICTER.items():
            text = text.replace(old, new)
        header.write_text(text)
    return folder


def violations(source, arch, folder):
    """`folder` comes from `strict_headers`. Needs g++, whose dump gives the type of each value."""
    code = re.sub(r"//.*", "", source)
    found = [f"{rule}: {m[0]}" for rule, text in _BANNED.items() if (m := re.search(text, code))]
    command = [
        "g++",
        "-std=c++17",
        "-S",
        "-Werror=narrowing",
        f"-D__NPU_ARCH__={arch}",
        "-Iinclude",
    ]
    command += ["-fdump-tree-ssa=dump", "-xc++", "-", "-o", "out.s"]
    result = subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        return [*found, f"does not compile: {result.stderr}"]

    calls = nx.DiGraph()
    for function in (folder / "dump").read_text().split(";; Function ")[1:]:
        name, _, body = function.partition(" (")
        if name.startswith(_API):
            continue
        name = re.sub("<.*", "", name)
        calls.add_node(name, is_defined=True)
        declared = re.findall(r"(?:^  |[(,] ?)([A-Za-z][\w ]*) ([\w.]+)(?=[;,)])", body, re.M)
        types = {variable: type_name for type_name, variable in declared}
        for target, operand in re.findall(r"= \(([\w ]+)\) ([\w.]+)", body):
            pair = f"{target} {types.get(operand) or types.get(operand.rpartition('_')[0])}"
            if "float" in pair and re.search("unsigned|uint|bool|size_t", pair):
                found.append(f"a cast between float and unsigned or bool: {pair}")
        for callee in re.findall(r"^  (?:.+ = )?([A-Za-z_][\w:]*)(?:<.*>)? \(.*\);", body, re.M):
            if not callee.startswith(_API):
                calls.add_edge(name, callee)
    outside = [name for name, facts in calls.nodes.items() if not facts]
    found += [f"a call out of device code: {name}" for name in outside]
    if not nx.is_directed_acyclic_graph(calls):
        found.append("recursion")
    elif nx.dag_longest_path_length(calls) > 4:
        found.append("calls nested more than 4 deep")
    return found
