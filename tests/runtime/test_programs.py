"""Whole programs through `pypto verify`: main, ACL, <<<>>> and the CPU-debug interface."""

import json

import pytest
from runtime.kit import KERNELS
from typer.testing import CliRunner

from pypto.error import PyptoRtError
from pypto.runtime.kernel import read_source
from pypto.runtime.program import run_program
from pypto_cli import app

PROGRAM = KERNELS / "program.asc"


def run(*arguments, **options):
    return run_program([read_source(PROGRAM, ("OFFSET=1",))], arguments, **options)


def test_a_program_runs_with_the_ordering_that_its_build_adds(capfd):
    done = run()
    assert (done.status, done.fault, done.notes) == (0, None, ())
    assert capfd.readouterr().out == "1 766\n"
    assert [(launch.name, launch.blocks) for launch in done.launches] == [("scale", 4)]
    assert "PipeBarrier<PIPE_V>" in str(run(auto_sync=False).fault)


@pytest.mark.parametrize(
    ("mistake", "kind", "says"),
    [
        ("overrun", "out_of_bounds", "program.asc:18: DataCopy(tile, in, COUNT);"),
        ("free", "out_of_bounds", "outside every argument"),
        ("overlap", "race", "write after write"),
        ("no wait", "race", "aclrtSynchronizeStream"),
        ("no poll", "race", "GetValue"),
    ],
)
def test_a_fault_ends_the_program(mistake, kind, says):
    done = run(mistake)
    assert (done.status, done.fault.kind) == (1, kind) and says in str(done.fault)


def test_unwritten_output_is_a_fault_and_equal_stores_are_no_race():
    fault = run("same").fault
    assert fault.kind == "uninitialized" and "768 of the 1024 bytes" in str(fault)
    done = run("same", ignore=["uninitialized"])
    assert done.fault is None and "768 of the 1024 bytes" in done.notes[0]


def test_a_polled_flag_orders_two_cores(capfd):
    assert run("poll").fault is None and capfd.readouterr().out.startswith("42 ")


@pytest.mark.parametrize(
    ("argument", "status", "says"), [("seven", 7, "status 7"), ("crash", 1, "SIGSEGV")]
)
def test_the_exit_status_is_the_programs(argument, status, says):
    result = CliRunner().invoke(app, ["verify", str(PROGRAM), "-D", "OFFSET=1", argument])
    assert result.exit_code == status and says in result.output


def test_the_cpu_debug_interface_runs_a_kernel_of_another_file(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/entry.h").write_text(
        '#define ENTRY(name) extern "C" __global__ __aicore__ void name(GM_ADDR y)'
    )
    (tmp_path / "kernel.cpp").write_text("""#include "kernel_operator.h"
        #include "entry.h"
        ENTRY(count) { if ASCEND_IS_AIV y[AscendC::GetBlockIdx() * 64] = 1; }""")
    (tmp_path / "main.cpp").write_text("""#include "tikicpulib.h"
        extern "C" void count(GM_ADDR y);
        int main() {
            uint8_t* y = (uint8_t*)AscendC::GmAlloc(512);
            AscendC::SetKernelMode(KernelMode::MIX_MODE);
            ICPU_RUN_KF(count, 3, y);
            int cores = 0;
            for (int i = 0; i < 512; ++i) cores += y[i];
            AscendC::GmFree(y);
            return cores;
        }""")
    files = [str(tmp_path / name) for name in ("main.cpp", "kernel.cpp")]
    result = CliRunner().invoke(app, ["verify", *files, "-I", str(tmp_path / "lib"), "--json"])
    assert result.exit_code == json.loads(result.stdout)["exit_status"] == 6
    with pytest.raises(PyptoRtError, match="nothing defines count"):
        run_program([read_source(tmp_path / "main.cpp")])
    with pytest.raises(PyptoRtError, match="has no main"):
        run_program([read_source(tmp_path / "kernel.cpp", (), (tmp_path / "lib",))])
