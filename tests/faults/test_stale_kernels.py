"""A kernel uses what the Python state that it reads holds now."""

import collections
import dataclasses
import os
import sys
import types
from functools import partial

import numpy as np
import pytest

import asctile
import pypto

GAIN = 2.0
SETTINGS = {"layers": [{"gain": 2.0}]}


def global_gain():
    return GAIN


def a_global(patch):
    return global_gain, lambda: patch.setitem(globals(), "GAIN", 3.0)


def a_global_by_name(patch):
    return lambda: globals()["GA" + "IN"], lambda: patch.setitem(globals(), "GAIN", 3.0)


def a_helper_that_is_rebound(patch):
    return lambda: global_gain(), lambda: patch.setitem(globals(), "global_gain", lambda: 3.0)


def a_closure_cell(patch):
    gain = 2.0

    def change():
        nonlocal gain
        gain = 3.0

    return lambda: gain, change


def a_nested_item(patch):
    layer = SETTINGS["layers"][0]
    return lambda: SETTINGS["layers"][0]["gain"], lambda: patch.setitem(layer, "gain", 3.0)


def a_key_that_appears(patch):
    settings = {}
    return partial(settings.get, "gain", 2.0), lambda: settings.update(gain=3.0)


def a_length(patch):
    queue = collections.deque("ab")
    return lambda: float(len(queue)), lambda: queue.append("c")


def an_inherited_class_attribute(patch):
    class Base:
        gain = 2.0

    class Derived(Base):
        @classmethod
        def read(cls):
            return cls.gain

    return Derived.read, lambda: setattr(Base, "gain", 3.0)


def an_attribute_that_hides_the_class_one(patch):
    class Settings:
        gain = 2.0

    settings = Settings()
    return lambda: settings.gain, lambda: setattr(settings, "gain", 3.0)


def a_slot_behind_a_property(patch):
    class Settings:
        __slots__ = ("_half",)
        gain = property(lambda self: self._half * 2)

    settings = Settings()
    settings._half = 1.0
    return lambda: settings.gain, lambda: setattr(settings, "_half", 1.5)


def a_field_that_no_code_names(patch):
    settings = dataclasses.make_dataclass("Settings", ["factor"])(2.0)
    return lambda: dataclasses.astuple(settings)[0], lambda: setattr(settings, "factor", 3.0)


def an_item_of_a_library_mapping(patch):
    settings = collections.ChainMap({}, collections.UserDict(gain=2.0))
    return lambda: settings["gain"], lambda: settings.maps[1].update(gain=3.0)


def a_module_imported_on_the_spot(patch):
    module = types.ModuleType("gain_settings")
    module.gain = 2.0
    patch.setitem(sys.modules, "gain_settings", module)

    def read():
        from gain_settings import gain

        return gain

    return read, lambda: setattr(module, "gain", 3.0)


def a_default(patch):
    def read(gains=[2.0]):  # noqa: B006
        return gains[0]

    return read, lambda: read.__defaults__[0].insert(0, 3.0)


def an_array_element(patch):
    table = np.full((2, 4), 2.0).T
    return lambda: float(table[3, 1]), lambda: table.__setitem__((3, 1), 3.0)


def a_torch_buffer(patch):
    layer = pytest.importorskip("torch").nn.BatchNorm1d(1)
    layer.running_var += 1
    return lambda: layer.running_var.item(), lambda: layer.running_var.data.add_(1)


def an_environment_variable(patch):
    patch.delenv("GAIN", raising=False)
    return lambda: float(os.getenv("GAIN", "2")), lambda: patch.setenv("GAIN", "3")


def in_pypto(read):
    @pypto.jit
    def scale(x: pypto.Tensor(), out: pypto.Tensor()):
        out[:] = x * read()

    return scale


def in_asctile(read):
    @asctile.jit
    def scaled(tile):
        return tile * read()

    @asctile.jit
    def scale(x, out):
        tile = asctile.copy_in(asctile.global_tensor(x, [8]), [0], [8])
        asctile.copy_out(scaled(tile), asctile.global_tensor(out, [8]), [0])

    return scale[1]


def result_of(kernel, *constants):
    out = np.zeros(8, np.float32)
    kernel(np.ones(8, np.float32), out, *constants)
    return out[0]


@pytest.mark.parametrize("language", [in_pypto, in_asctile])
@pytest.mark.parametrize(
    "state",
    [
        a_global,
        a_global_by_name,
        a_helper_that_is_rebound,
        a_closure_cell,
        a_nested_item,
        a_key_that_appears,
        a_length,
        an_inherited_class_attribute,
        an_attribute_that_hides_the_class_one,
        a_slot_behind_a_property,
        a_field_that_no_code_names,
        an_item_of_a_library_mapping,
        a_module_imported_on_the_spot,
        a_default,
        an_array_element,
        a_torch_buffer,
        an_environment_variable,
    ],
)
def test_a_kernel_sees_a_change_of(state, language, monkeypatch):
    read, change = state(monkeypatch)
    kernel = language(read)
    assert result_of(kernel) == 2
    change()
    assert result_of(kernel) == 3


def test_a_kernel_sees_a_change_behind_a_constant_argument(monkeypatch):
    class Settings:
        def __init__(self, offset):
            self.offset = offset

        def __repr__(self):
            return "Settings"

        def gain(self):
            return GAIN + self.offset

    @pypto.jit
    def scale(x: pypto.Tensor(), out: pypto.Tensor(), settings):
        out[:] = x * settings.gain()

    assert [result_of(scale, Settings(offset)) for offset in (0, 1)] == [2, 3]
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert result_of(scale, Settings(0)) == 3


def test_a_kernel_is_captured_again_only_for_what_it_reads():
    settings, captures = types.SimpleNamespace(gain=2.0, steps=0), []
    kernel = in_pypto(lambda: captures.append(1) or settings.gain)
    for _ in range(3):
        settings.steps += 1
        settings.gain = float("2")
        assert result_of(kernel) == 2
    assert len(captures) == 1
    settings.gain = 3.0
    assert (result_of(kernel), result_of(kernel), len(captures)) == (3, 3, 2)
