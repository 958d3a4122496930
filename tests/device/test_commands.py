import os
import runpy
from pathlib import Path

import pytest

from pypto.runtime.device import toolkit
from pypto.runtime.device.smi import parse_table, pick_idle
from support.cann import HERE, LAUNCH_US
from support.commands import cli

TABLE = (HERE / "npu-smi.txt").read_text()


@pytest.fixture
def designs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "twice.py").write_text("def twice_golden(x):\n    return x * 2\n")
    cli("new", "twice.py", "--input", "x=float32[N]", "--size", "N=3000")


def test_npu_smi_is_read_with_five_digits_and_its_process_table():
    npus = parse_table(TABLE.replace("\n", "\r\n"))
    assert [(npu.id, npu.memory_used_mb, npu.processes) for npu in npus] == [
        (0, 41052, 1),
        (1, 3512, 1),
        (2, 3100, 0),
        (3, 58003, 0),
        (4, 3390, 0),
    ]
    assert (npus[0].name, npus[0].ai_core_percent, npus[0].memory_mb) == ("Ascend910B2", 87, 65536)
    assert pick_idle(npus).id == 4
    assert pick_idle(npus[:4]) is None  # busy, taken, unhealthy, and filled from another container


def test_doctor_prints_the_lines_that_set_up_an_idle_chip(cann, monkeypatch):
    monkeypatch.delenv("ASCEND_HOME_PATH")
    monkeypatch.setattr(toolkit, "INSTALL_FOLDERS", [cann.home.parent])
    said = cli("doctor")
    assert "its environment is not set up" in said
    assert [line.strip() for line in said.partition("To run on a device:\n")[2].splitlines()] == [
        f"source {cann.home}/set_env.sh",
        "export ASCEND_RT_VISIBLE_DEVICES=4",
        "export PYPTO_PLATFORM=Ascend910B2",
        "export PYPTO_RUN_MODE=npu",
    ]
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann.home))
    states = {check["name"]: check["state"] for check in cli("doctor", "--json")["checks"]}
    assert [states[name] for name in ("CANN", "bisheng", "ACL", "NPU 2")] == ["ok"] * 3 + ["absent"]


def test_doctor_passes_on_what_a_broken_npu_smi_says(tmp_path, monkeypatch):
    (tmp_path / "npu-smi").write_text("#!/bin/sh\necho 'dcmi init failed [-8020]' >&2; exit 1\n")
    (tmp_path / "npu-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert "dcmi init failed [-8020]" in cli("doctor")


def test_asking_for_an_absent_device_is_status_3(designs, monkeypatch):
    assert "needs CANN" in cli("measure", status=3)
    monkeypatch.setenv("PYPTO_RUN_MODE", "npu")
    assert "needs CANN" in cli("build", "designs/twice", status=3)


def test_measure_reports_values_and_times_beside_estimates(designs, cann, monkeypatch):
    report = cli("measure", "--repeat", 2, "--json")
    (design,) = report["designs"]
    assert report["device"]["soc_name"] == report["platform"] == "Ascend910B2"
    assert (design["status"], design["worst_error"]) == ("passed", 0) and design["cases"] > 3
    (time,) = (time for time in design["times"] if time["case"].endswith("N=3000"))
    assert time["measured_us"] == LAUNCH_US and 0 < time["estimated_us"] < 20

    monkeypatch.setenv("STAND_IN_FAIL", "aclrtSynchronizeStream 2 507035")
    said = cli("measure", status=1)
    assert "passes on the model, but fails on the device" in said and "507035" in said


def test_the_example(cann, capsys):
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/device/on_device.py"), run_name="__main__"
    )
    assert f"Device: measured {LAUNCH_US}.0 µs" in capsys.readouterr().out
