"""The GPU's idle time in profiler traces."""

import json
import os
import sys
from pathlib import Path

import pytest
from harness import REPORTER


def idle_in(sweep, path):
    code = "import json, sys; from trawl.diagnosis import gpu_idle as g; print(json.dumps(g.read_gpu_idle(sys.argv[1])))"
    outcome = sweep.run(
        [sys.executable, "-c", code, path], env={"TRAWL_PROTOCOL": None, "PYTHONPATH": REPORTER}
    )
    return json.loads(outcome.output)


@pytest.mark.parametrize(
    "name, share", [("alexnet", 0.995), ("mi250", 0.983), ("sampled-rank-0", 0.552), ("nanoseconds", 0.016)]
)
def test_traces_from_real_gpus(sweep, name, share):
    folder = Path(os.environ.get("TRAWL_TEST_TRACES") or pytest.skip("TRAWL_TEST_TRACES is not set"))
    idle = idle_in(sweep, folder / f"{name}.json.gz")
    assert round(idle["share"], 3) == share
    assert 0 <= idle.pop("occupancy", 0) <= 1.05 * (1 - idle["share"])
    assert idle.pop("share") == pytest.approx(sum(idle.values()))


def test_each_gap_goes_to_what_the_host_was_doing(sweep):
    def event(kind, name, begin, end, **more):
        return {"ph": "X", "cat": kind, "name": name, "ts": begin, "dur": end - begin, "pid": 0, **more}

    events = [
        *(
            event("kernel", "k", begin, end)
            for begin, end in [(0, 10), (5, 8), (30, 40), (55, 60), (70, 90), (95, 100)]
        ),
        event("kernel", "on a second card", 10, 30, pid=1),
        event("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 5, 28),
        event("cuda_runtime", "cudaStreamSynchronize", 32, 41),
        event("user_annotation", "nccl:all_reduce", 60, 70),
    ]
    idle = idle_in(sweep, sweep.write("trace.json", json.dumps({"traceEvents": events})))
    assert idle == {
        "share": 0.5,
        "data": 0.18,
        "synchronisation": 0.15,
        "communication": 0.1,
        "launches": 0.07,
    }
    assert idle_in(sweep, sweep.write("cpu.json", json.dumps({"traceEvents": events[-3:]}))) is None


def test_occupancy_is_weighted_by_duration_and_counts_idle_time(sweep):
    kernels = [
        {
            "ph": "X",
            "cat": "kernel",
            "name": "k",
            "ts": begin,
            "dur": length,
            "args": {"est. achieved occupancy %": share},
        }
        for begin, length, share in [(0, 10, 80), (60, 40, 10)]
    ]
    idle = idle_in(sweep, sweep.write("trace.json", json.dumps({"traceEvents": kernels})))
    assert idle["occupancy"] == pytest.approx(0.12)
