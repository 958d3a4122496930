"""Estimates against the vendor's measured times, over the cases that take it 30 us or more.

pypto bench cann-bench/tasks --odd --estimate-only --json > report.json
python benchmarks/vendor.py report.json TIMINGS.csv
"""

import argparse
import csv
import json
import statistics
from pathlib import Path

from orchestrator.workflow.bench.timings import read_timings

SHORTEST_US, WORST_WANTED = 30, 2


def single_kernel_cases(timings: Path) -> set[tuple[str, int]]:
    with timings.open(encoding="utf-8") as file:
        rows = [*csv.DictReader(file)]
    kernels = {(x["op"], int(x["case"])): k for x in rows if (k := x["baseline_kernels"])}
    return {case for case, names in kernels.items() if names.endswith("*1") and "+" not in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("timings", type=Path)
    options = parser.parse_args()
    report = json.loads(options.report.read_bytes())
    measured = read_timings(options.timings, report["platform"])
    ours = {(x["task"], x["case"]): x["estimated_us"] for x in report["results"]}
    wanted = [case for case, us in measured.items() if us >= SHORTEST_US]
    ratios = {case: ours[case] / measured[case] for case in wanted if ours.get(case)}
    singles = single_kernel_cases(options.timings)
    single = [ratio for case, ratio in ratios.items() if case in singles]
    print(f"{report['platform']}: {len(ratios)} of {len(wanted)} cases have an estimate")
    print(f"geometric mean: {statistics.geometric_mean(ratios.values()):.2f}x")
    print(f"the {len(single)} with one vendor kernel: {statistics.geometric_mean(single):.2f}x")
    slow = sorted((case for case in ratios if ratios[case] > WORST_WANTED), key=ratios.get)
    print(f"{len(slow)} over {WORST_WANTED}x:")
    for task, number in reversed(slow):
        print(f"  {task}/{number}: {ratios[task, number]:.1f}x")


if __name__ == "__main__":
    main()
