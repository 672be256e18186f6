"""A profiled trial."""

import json
from collections import Counter

from worker_programs import TEXT, Trial, on_every_device

PARAMS = {"model": "gpt", "layers": 1, "width": 64, "heads": 2, "sequence_length": 32, "batch_size": 8}


def profiled(folder, device="cpu", params=PARAMS, **schedule):
    trial = Trial(
        folder, params, TEXT, device, steps=10**9, TRAWL_PROFILE=json.dumps({"tool": "torch", **schedule})
    )
    (profile,) = trial.events("profile")
    assert profile["file"] == str(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return trial, profile["operators"], [event for event in events if event.get("ph") == "X"]


@on_every_device
def test_only_the_active_steps_are_recorded_and_the_trial_ends_by_itself(tmp_path, device):
    trial, operators, spans = profiled(tmp_path, device, wait=1, warmup=1, active=2, repeat=2)
    assert len(trial.events("step")) == 8
    names = Counter(span["name"] for span in spans if span["cat"] == "user_annotation")
    steps = {f"ProfilerStep#{step}": 1 for step in (2, 3, 6, 7)}
    assert names == steps | dict.fromkeys(["data_wait", "copy", "forward", "backward", "optimizer"], 4)

    assert len(operators) == 30
    (addmm,) = (row for row in operators if row["name"] == "aten::addmm")
    # Four layers in the block and one after it, in each of four steps.
    assert addmm["calls"] == 20
    assert 0 < addmm["self_cpu_s"] <= addmm["cpu_s"]
    assert addmm["self_device_s"] > 0 if device == "cuda" else addmm["self_device_s"] is None
    costs = [row["self_device_s" if device == "cuda" else "self_cpu_s"] for row in operators]
    assert costs == sorted(costs, reverse=True)


def test_the_loaders_spans_share_the_traces_clock(tmp_path):
    # With no workers, loading happens inside data_wait.
    _, _, spans = profiled(tmp_path, params=PARAMS | {"num_workers": 0}, wait=0, warmup=0, active=3, repeat=1)
    steps = [span for span in spans if span["name"].startswith("ProfilerStep#")]
    loading = [span for span in spans if span["cat"] == "loader"]
    assert {span["args"]["batch"] for span in loading} == {0, 1, 2}
    assert {span["name"] for span in loading} <= {"read", "decode", "transform", "collate"}
    for span in loading:
        step = sorted(steps, key=lambda step: step["ts"])[span["args"]["batch"]]
        assert span["tid"] == step["tid"]
        assert step["ts"] <= span["ts"] <= step["ts"] + step["dur"]


def test_a_schedule_that_records_nothing_is_refused(tmp_path):
    assert "active is 0" in Trial(tmp_path, PARAMS, TEXT, TRAWL_PROFILE='{"active": 0}').error()
