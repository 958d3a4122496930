"""Compares random goldens with their operators, on hostile values, indices and extents."""

import argparse
import functools
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from differential.operators import Operator, Traced
from differential.trial import try_seed


def seeds(text):
    ranges = ([*map(int, part.split(":"))] for part in text.split(","))
    return [seed for ends in ranges for seed in (range(*ends) if ends[1:] else ends)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=seeds, default="0:1000", help="such as 0:1000 or 7,12")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--refusals", action="store_true", help="print these too")
    parser.add_argument(
        "--traces", action="store_true", help="evaluate traces, and compile nothing"
    )
    options = parser.parse_args()
    counts, failed = Counter(), []
    with ProcessPoolExecutor(options.jobs) as pool:
        attempt = functools.partial(try_seed, make=Traced if options.traces else Operator)
        for trial in pool.map(attempt, options.seeds):
            counts.update(trial.counts)
            failed += [trial.seed] * bool(trial.faults)
            if trial.faults:
                print(f"seed {trial.seed} {trial.golden}", *trial.faults[:2], "", sep="\n")
            if trial.refusals and options.refusals:
                print(f"seed {trial.seed} refused: {trial.refusals[0]}")
            if counts["goldens"] % 50 == 0:
                print(f"{counts['goldens']} goldens, {len(failed)} with a fault", file=sys.stderr)
            sys.stdout.flush()
    for name, count in sorted(counts.items()):
        print(f"{count:6} {name}")
    if failed:
        print(f"Run those again with --seeds {','.join(map(str, failed))}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
