"""Runs sweep.yaml with the given trawl, and writes each configuration's mean rate to results.json."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent


def write_results(rows):
    rates = defaultdict(list)
    for row in rows:
        rates[tuple(row["params"].values())].append(row["samples_per_s"])
    names = list(rows[0]["params"])
    values = [sorted({key[column] for key in rates}) for column in range(len(names))]
    axes = [
        {"names": [name], "rows": [[one] for one in axis]} for name, axis in zip(names, values, strict=True)
    ]
    means = [round(statistics.mean(rates[key])) for key in itertools.product(*values)]
    (HERE / "results.json").write_text(json.dumps({"space": {"axes": axes}, "samples_per_s": means}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        trawl = [sys.argv[1], "--store", store]
        subprocess.run([*trawl, "run", HERE / "sweep.yaml", "--cluster", "local"], check=True)
        write_results(json.loads(subprocess.check_output([*trawl, "export", "--json"])))
