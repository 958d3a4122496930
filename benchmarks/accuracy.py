"""How far the estimate is from times that others measured on devices. See docs/profiling.md."""

import argparse
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path
from statistics import median

from measured import cannbot, devkit, ops_nn

import pypto
from pypto.error import PyptoGeneralError

# Every other operator of each source, in alphabetical order. The rest are held out.
FITTED = {
    *["add", "equal", "layernorm", "mul", "or", "relu", "transpose"],
    *["add_rms_norm_dynamic_quant", "foreach_norm", "rms_norm"],
    *["add_high_performance", "data_copy", "gelu_high_performance"],
    *["matmul_gelu", "quant_group_matmul"],
}


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="holds hardware- and kernel-timings.csv")
    add("--cannbot", type=Path, help="a clone of BobbyWeng/cannbot-ascendc-vs-pypto")
    add("--devkit", type=Path, help="a checkout of asc-devkit")
    add("--ops-nn", type=Path, help="holds NAME/out, where `pypto compile` built each operator")
    add("--half", choices=["fitted", "held out"])
    add("--only", default="*", help="a pattern for the operators' names")
    add("--verbose", action="store_true", help="a line for each case")
    return parser.parse_args()


def half_of(operator: str) -> str:
    return "fitted" if operator in FITTED else "held out"


def errors_of(rows, verbose: bool) -> dict[tuple[str, str], list[float]]:
    errors = defaultdict(list)
    for row in rows:
        name = f"{row.operator}, {row.chip}, {row.case}"
        try:
            with pypto.profile(arithmetic=False, warm_l2=row.warm_l2, trace_limit=0) as profile:
                row.launch()
        except PyptoGeneralError as error:
            print(f"{name} does not run: {str(error)[:300]}", flush=True)
            continue
        errors[row.operator, row.chip].append(profile.estimated_us / row.microseconds - 1)
        if verbose:
            shares = profile.launches[0].utilisation.items()
            busy = " ".join(f"{pipe} {share:.2f}" for pipe, share in shares if share > 0.1)
            times = f"{profile.estimated_us:.1f} for {row.microseconds:.1f} us"
            print(f"{name}: {times}, {errors[row.operator, row.chip][-1]:+.0%}; {busy}", flush=True)
    return errors


def report(errors: dict[tuple[str, str], list[float]]) -> None:
    print("| Half | Operator | Chip | Cases | Median error | Signed | Worst case |")
    print("|---|---|---|---|---|---|---|")
    for half in ("fitted", "held out"):
        own = {key: found for key, found in errors.items() if half_of(key[0]) == half}
        own["All cases", ""] = [error for found in own.values() for error in found]
        for (operator, chip), found in own.items():
            if found:
                figures = f"{median(map(abs, found)):.1%} | {median(found):+.1%}"
                worst = f"{max(found, key=abs):+.0%}"
                print(f"| {half} | {operator} | {chip} | {len(found)} | {figures} | {worst} |")


def measured_rows(asked: argparse.Namespace) -> list:
    rows = []
    if asked.cannbot:
        rows += cannbot.rows(asked.cannbot, asked.data / "kernel-timings.csv")
    if asked.ops_nn:
        rows += ops_nn.rows(asked.ops_nn, asked.data / "hardware-timings.csv")
    if asked.devkit:
        rows += devkit.rows(asked.devkit)
    rows = [row for row in rows if asked.half in (None, half_of(row.operator))]
    return [row for row in rows if fnmatch(row.operator, asked.only)]


if __name__ == "__main__":
    asked = options()
    report(errors_of(measured_rows(asked), asked.verbose))
