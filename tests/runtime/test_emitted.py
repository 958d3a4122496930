"""The code that we emit for every design: its synchronisation, and the device compiler's rules."""

import re
import shutil
from collections import Counter
from functools import cache

import numpy as np
import pytest
from runtime.device_rules import strict_headers, violations
from runtime.kit import A2, A5
from runtime.ordering import Ordering

import pypto
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.gate import load_implementation
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from pypto.runtime import KernelFault, executable, load_text
from support.designs import DESIGNS

pytestmark = pytest.mark.filterwarnings("ignore::pypto.error.PyptoNote")
NAMES = sorted(path.parent.name for path in DESIGNS.glob("*/SPEC.md"))
# Larger cases reach more of the code, but the second opinion is slow on them.
MOST_WORK, LONGEST_JOURNAL = 2e7, 6000
SYNCHRONISATION = re.compile(r"\s*(?:SetFlag|WaitFlag|PipeBarrier|CrossCore\w+|SyncAll)\b")


@cache
def operator_of(name):
    return understand(read_design_set(DESIGNS / name))


def launches_of(name, platform, folder):
    """The source, blocks and arguments of the consolidated operator, at ever larger sizes."""
    operator = operator_of(name)
    implementation = generate(operator.phase(None, platform))
    path = folder / f"{operator.name}_impl.py"
    path.write_text(implementation.source, encoding="utf-8")
    wrapper = getattr(load_implementation(path), f"{operator.name}_wrapper")
    calls = []

    class Recorder:
        def __init__(self, source, *_):
            self.source = source

        def launch(self, blocks, arguments, _):
            calls.append((self.source.text, blocks, arguments))

    planner = CasePlanner(operator, operator.variants[0], True)
    by_size = {str(case.extents): case for case in planner.plan(implementation.blocks)}
    for case in sorted(by_size.values(), key=lambda case: planner.work(case.extents)):
        if planner.work(case.extents) > MOST_WORK:
            return
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYPTO_PLATFORM", platform)
            patch.setattr(executable, "Kernel", Recorder)
            arguments = Inputs(operator.interface.made).arguments(case)
            call_wrapper(wrapper, operator.parameters(None), arguments, operator.golden.library)
        yield calls.pop()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return strict_headers(tmp_path_factory.mktemp("emitted"))


def switchable(source):
    """The same lines, where a last argument marks those that are left out."""
    lines = [
        f"if (!left_out[{number}]) {line}" if SYNCHRONISATION.match(line) else line
        for number, line in enumerate(source.split("\n"), 1)
    ]
    text = "\n".join(lines).replace("GM_ADDR tiling)", "GM_ADDR tiling, GM_ADDR marks)")
    text = text.replace("using namespace AscendC;", "using namespace AscendC; GM_ADDR left_out;")
    return text.replace("InitSocState();", "InitSocState(); left_out = marks;")


@pytest.mark.parametrize("name", NAMES)
def test_each_flag_pair_and_barrier_is_needed_or_shown_redundant(name, folder, record_property):
    verdicts = {}
    for source, blocks, arguments in launches_of(name, A2, folder):
        blocks = min(blocks, 2)  # so that each core goes round its loops and reuses its buffers
        kernel = load_text(switchable(source), platform=A2)
        numbers = np.arange(source.count("\n") + 2)
        with pypto.profile(trace_limit=0) as profile:
            kernel[blocks](*arguments, np.isin(numbers, []))
        if verdicts and sum(line.calls for line in profile.launches[0].lines) > LONGEST_JOURNAL:
            continue  # it has an entry for each call at least, and takes long to write
        journal = kernel.journal(blocks, [*arguments, np.isin(numbers, [])])
        if verdicts and sum(map(len, journal)) > LONGEST_JOURNAL:
            continue
        ordering = Ordering(journal)
        assert not ordering.has_race()
        for lines in ordering.removable():
            if all(verdicts.get(line, "redundant") != "redundant" for line in lines):
                continue
            try:
                kernel[blocks](*arguments, np.isin(numbers, list(lines)))
                verdict = "redundant"
            except KernelFault as fault:
                verdict = fault.kind
            if verdict in ("race", "redundant"):
                assert ordering.has_race(lines) == (verdict == "race"), f"without lines {lines}"
            verdicts |= dict.fromkeys(lines, verdict)
    assert "race" in verdicts.values()
    unreached = sum(bool(SYNCHRONISATION.match(line)) for line in source.split("\n")) - len(
        verdicts
    )
    record_property("lines", dict(Counter(verdicts.values()), unreached=unreached))


needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="reads a dump of g++")


@needs_gcc
@pytest.mark.parametrize(("platform", "arch"), [(A2, 2201), (A5, 3510)])
@pytest.mark.parametrize("name", NAMES)
def test_emitted_code_keeps_the_device_compilers_rules(name, platform, arch, folder):
    source, _, _ = next(launches_of(name, platform, folder))
    assert violations(source, arch, folder) == []


@needs_gcc
@pytest.mark.parametrize(
    ("top", "body", "rule"),
    [
        ("", "f = float(int32_t(u)) * 2.0f + float(h) + 1e-3f; h = half(f);", None),
        ("", "f = f * 0.5;", "double"),
        ("", "f = u;", "float and unsigned"),
        ("", "bool b = u; f = b;", "float and unsigned"),
        ("", "u = static_cast<uint32_t>(f);", "float and unsigned"),
        ("", "h = h + h;", "does not compile"),
        ("", "bfloat16_t b = f;", "does not compile"),
        ("", "float* p = reinterpret_cast<float*>(x);", "without __gm__"),
        ("int total = 0;", "", "mutable global"),
        ("inline int Two() { return 2; }", "", "without __aicore__"),
        ('extern "C" __aicore__ float expf(float);', "f = expf(f);", "out of device code"),
        ("__aicore__ inline int Down(int n) { return Down(n - 1); }", "Down(3);", "recursion"),
    ],
)
def test_each_rule_can_fail(top, body, rule, folder):
    source = f"""#include "kernel_operator.h"\n{top}
extern "C" __global__ __vector__ void test(GM_ADDR x, float f, uint32_t u, half h) {{
    {body}
}}"""
    found = violations(source, 2201, folder)
    assert any(rule in each for each in found) if rule else not found
