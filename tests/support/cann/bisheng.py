"""A stand-in for bisheng. It takes only documented options, and builds for the CPU model."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from pypto.runtime import toolchain
from pypto.runtime.sources import Source

HERE = Path(__file__).parent
MODEL = Path(toolchain.__file__).with_name("model")
LAUNCH = re.compile(r"([\w:]+(?:<[^<>]*>)?)<<<")


def read_options(arguments):
    parser = argparse.ArgumentParser("bisheng", allow_abbrev=False)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("-o", required=True)
    parser.add_argument("--npu-arch", choices=["dav-2201", "dav-3510"], required=True)
    parser.add_argument("-O", choices="023")
    parser.add_argument("-I", action="append", default=[])
    parser.add_argument("-D", action="append", default=[])
    parser.add_argument("--cce-auto-sync", choices=["on", "off"])
    parser.add_argument("-g", action="store_true")
    parser.add_argument("-fPIC", action="store_true")
    product = parser.add_mutually_exclusive_group(required=True)
    product.add_argument("-shared", action="store_true")
    product.add_argument("-c", action="store_true")
    options = parser.parse_intermixed_args(arguments)
    if options.shared and not options.fPIC:
        parser.error("-shared needs -fPIC")
    if any(file.suffix not in (".asc", ".o") for file in options.files):
        parser.error("device code must be in a .asc file")
    return options


def for_the_host(file, arch):
    source = Source(file.read_text(), file.name, file.absolute().parent)

    def launch(found):
        entry = source.entry(found[1], arch)
        return f"stand_in::launch<&{found[1]}, {entry.cubes}, {entry.vectors}, {entry.mixed:d}>("

    return '#include "stand_in.h"\n' + LAUNCH.sub(launch, source.text).replace(">>>(", ")(")


def main(home, arguments):
    with open(home / "commands.jsonl", "a") as log:
        print(json.dumps(arguments), file=log)
    options = read_options(arguments)
    arch = int(options.npu_arch.removeprefix("dav-"))
    command = [*toolchain.compiler(), "-std=c++17", "-fno-strict-aliasing", "-fwrapv"]
    command += [f"-D__NPU_ARCH__={arch}", *(f"-D{macro}" for macro in options.D)]
    command += [f"-I{folder}" for folder in (*options.I, HERE / "include", MODEL / "include")]
    command += ["-fPIC"] * options.fPIC + ["-shared" if options.shared else "-c", "-o", options.o]
    with tempfile.TemporaryDirectory() as scratch:
        for file in options.files:
            if file.suffix == ".asc":
                Path(scratch, f"{file.stem}.cpp").write_text(for_the_host(file, arch))
                command += [f"-I{file.absolute().parent}", f"{scratch}/{file.stem}.cpp"]
            else:
                command.append(str(file))
        if options.shared:
            command += [str(home / "lib64/libascendcl.so"), str(home / "lib64/libmodel.so")]
        return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
