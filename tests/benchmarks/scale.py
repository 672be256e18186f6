"""Large sweeps and stores on this machine. Prints the rows of the table in docs/internals/benchmarks.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import overhead_speed
import plan_speed
import store_speed

BENCHMARKS = {"plan": plan_speed.rows, "overhead": overhead_speed.rows, "store": store_speed.rows}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", type=lambda path: Path(path).absolute(), help="the path of trawl")
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    parser.add_argument("--size", type=float, choices=(0.1, 1, 10), default=1, help="times the usual sizes")
    options = parser.parse_args()
    print("| Work | trawl | Beside | Target | Met |\n|---|---|---|---|---|")
    met = True
    for name in options.only or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="trawl-scale-") as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            # Local jobs that share a TMPDIR take turns, and the wait would be counted.
            os.environ["TMPDIR"] = scratch
            os.environ.pop("TRAWL_STORE", None)
            for row in BENCHMARKS[name](options.trawl, folder, options.size):
                print(row, flush=True)
                met &= row.met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
