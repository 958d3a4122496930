"""Prints all tables, or those that it is given by name: `python benchmarks/run.py kernels`."""

import importlib
import sys

# Turnaround comes first: its child processes would inherit the peak memory of the other tables.
TABLES = {
    "turnaround": "Turnaround on this machine",
    "models": "Whole models through torch.compile, on this machine",
    "kernels": "Kernels on the Ascend910B2 model (estimates)",
    "hot_spots": "Hot spots of language models on the Ascend910B2 model (estimates)",
    "checks": "Checking indices on the Ascend910B2 model (estimates)",
    "dynamic": "Dynamic axes on the Ascend910B2 model (estimates)",
    "serving": "Serving designs on the Ascend910B2 model (estimates)",
}
VERDICTS = {True: "met", False: "missed", None: ""}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        print(f"\n{TABLES[name]}\n\n| What | Measured | Target | |\n|---|---|---|---|")
        for what, measured, target, met in importlib.import_module(name).rows():
            print(f"| {what} | {measured} | {target} | {VERDICTS[met]} |", flush=True)
