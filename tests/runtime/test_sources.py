"""Macros, headers and ordinary C++ in a kernel's source."""

from pathlib import Path

import pytest
from runtime.kit import launch, source, zeros

from pypto.error import FeError, PyptoRtError
from pypto.runtime import load_source, load_text
from pypto.runtime.model_headers import optional_parts

ENTRY = """#define ENTRY(name, T) \\
extern "C" __global__ __vector__ void name##_##T(__gm__ T* out) { out[0] = value<T>(); }
template <typename T> T value() { return std::is_same_v<T, float> ? VALUE : -VALUE; }
"""


def test_macros_make_entries_from_other_folders(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/entry.h").write_text(ENTRY)
    path, out = tmp_path / "k.cpp", zeros(1)
    path.write_text("""#include "kernel_operator.h"
        #include <entry.h>
        #ifdef WIDE
        ENTRY(fill, float)
        #else
        ENTRY(fill, int)
        #endif""")
    for value in (2, 3):
        defines = {"VALUE": value, "WIDE": None}
        kernel = load_source(path, defines=defines, include_dirs=[tmp_path / "lib"])
        kernel[1](out)
        assert (kernel.entry.expression, kernel.parameters[0].name) == ("fill_float", "out")
        assert out[0] == value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defines": {"A B": 1}}, "NAME=VALUE"),
        ({"defines": {"A": "1\n#error"}}, "one line"),
        ({"defines": ["A=1"]}, "takes a dict"),
        ({"include_dirs": ["nowhere"]}, "nowhere: it is not a folder"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(FeError, match=message):
        load_text(source("", {}), **options)


def test_a_simple_kernel_gets_only_the_basic_api():
    assert optional_parts(source("LocalTensor<float> t; Exp(t, t, 8);  // std::exp", {})) == []
    emitted = list((Path(__file__).parents[1] / "printing/snapshots").glob("*.cpp"))
    assert emitted and not [part for path in emitted for part in optional_parts(path.read_text())]


@pytest.mark.parametrize(
    "call", ["AscendCUtils::SetMask<float>(8);", "TQue<TPosition::VECIN, 1> q; q.DeQue();"]
)
def test_what_the_manual_lacks_is_not_offered(call):
    with pytest.raises(PyptoRtError, match="does not compile"):
        launch(call)
