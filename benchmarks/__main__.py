"""Run every `benchmarks/bench_*.py`, or those named, and print one Markdown table for each."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.harness import Skip

NAMES = sorted(file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {' '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark {' '.join(unknown)}; there are: {' '.join(NAMES)}")
    for name in names:
        module = importlib.import_module(f"benchmarks.bench_{name}")
        columns = getattr(module, "COLUMNS", ("Task", "pyjanus", "Peer", "Speed-up", "Target"))
        print(f"\n## {name}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        with tempfile.TemporaryDirectory(prefix="pyjanus-benchmark-") as work:
            try:
                for row in module.rows(Path(work)):
                    print(f"| {' | '.join(row)} |", flush=True)
            except Skip as reason:
                print(f"skipped: {reason}")


if __name__ == "__main__":
    main()
