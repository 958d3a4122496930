"""`pypto build` with several designs, here and on a cluster."""

import json
import shutil
from pathlib import Path

import numpy as np

from support.commands import cli
from support.designs import edit, files_in, write_set

SPEC = """
    ---
    op_name: op
    supported_dtypes: [float32]
    p0_shapes: [[4, 64]]
    tolerance: {atol: 1e-5, rtol: 1e-5}
    ---
    | Name | Shape | Dtype |
    |---|---|---|
    | x | [4, 64] | float32 |
    """


def design(folder, name, body="x * 2"):
    write_set(folder, SPEC.replace(": op", f": {name}"), f"(x):\n    return {body}")
    edit(folder / "op_golden.py", "op_golden", f"{name}_golden")
    (folder / "op_golden.py").rename(folder / f"{name}_golden.py")
    return folder.name


def reused(report):
    return [phase["is_reused"] for phase in report["phases"]]


def test_each_design_gets_its_own_verdict_and_a_rerun_resumes(home):
    twice, rival = design(home / "twice", "twice"), design(home / "rival", "twice", "x * 3")
    broken = design(home / "broken", "broken", "x +")
    reports = cli("build", broken, twice, rival, "./twice", "--jobs", 2, "--json", status=2)
    assert [report["status"] for report in reports] == ["error", "verified", "error", "verified"]
    assert reports[0]["error"]["file"] == f"{home}/broken/broken_golden.py"
    assert "rival and twice would both be built in build/twice" in reports[2]["error"]["cause"]

    edit(home / "broken" / "broken_golden.py", "x +", "x * 2")
    before = files_in(home / "build" / "twice")
    reports = cli("build", rival, broken, twice, "--jobs", 2, "--json", status=2)
    assert [report["status"] for report in reports] == ["error", "verified", "verified"]
    assert reused(reports[2]) == [True, True]
    assert files_in(home / "build" / "twice") == before


def test_a_cluster_build_leaves_what_a_local_one_would(cluster, home):
    twice = design(home / "twice", "twice", "x * factor.VALUE")
    (home / "common").mkdir()
    (home / "common" / "factor.py").write_text("VALUE = 2\n")
    preamble = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/../common')\n"
    edit(home / "twice" / "twice_golden.py", "import numpy as np\n", f"{preamble}import factor\n")
    out, remotely = home / "build" / "twice", ("--scheduler", cluster.address, "--json")

    report = cli("build", twice, *remotely)
    assert (report["status"], report["design"]) == ("verified", f"{home}/twice")
    assert report["platform"] == "Ascend910B2"
    assert reused(cli("build", twice, "--json")) == [True, True]

    # A wrong edit is gated on the worker, reported at the user's own file, and left as it is.
    module = out / "modules" / "twice_module1_impl.py"
    generated = module.read_text(encoding="utf-8")
    edit(module, "* 2.0", "* missing")
    edited = module.read_text(encoding="utf-8")
    failure = cli("build", twice, *remotely, status=1)["phases"][0]["failure"]
    assert Path(failure["place"]["file"]).resolve() == module
    assert module.read_text(encoding="utf-8") == edited
    assert not (out / "twice_impl.py").exists()
    assert not [name for name, text in files_in(out).items() if bytes(cluster.folder) in text]

    module.write_text(generated, encoding="utf-8")
    report = cli("build", twice, "--json")
    assert (report["status"], report["notes"]) == ("verified", [])

    shutil.rmtree(home / "common")
    error = cli("build", twice, *remotely, status=2)["error"]
    assert error["file"] == f"{home}/twice/twice_golden.py"
    state = json.loads((out / ".orchestrator_state.json").read_text(encoding="utf-8"))
    assert state["workbench"]["report"]["status"] == "stale"


def test_a_cluster_build_reads_the_users_data_and_variables(cluster, home, monkeypatch):
    gain = "float(np.load('gain.npy')) * float(__import__('os').getenv('GAIN', 1))"
    scaled = design(home / "scaled", "scaled", f"x * ({gain})")
    np.save(home / "gain.npy", 2.0)
    monkeypatch.setenv("GAIN", "3")
    cli("build", scaled, "--scheduler", cluster.address)
    assert "* 6.0" in (home / "build" / "scaled" / "scaled_impl.py").read_text(encoding="utf-8")
    assert cli("status", "--json")["status"] == "verified"
    np.save(home / "gain.npy", 4.0)
    assert cli("status", "--json")["status"] == "stale"
