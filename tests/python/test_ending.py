"""The stop, profiles, and programs that end badly."""

import json
import pstats
import sys

import pytest
from harness import LIGHTNING

FOREVER = """
def update(inputs):
    train(inputs)
while True:
    for (inputs,) in DataLoader(rows(400), batch_size=4):
        update(inputs)
"""


def test_events_are_written_as_it_runs_and_a_stop_that_comes_late_is_obeyed(sweep):
    program = """
    import os, time, trawl
    for number in range(1, 99):
        time.sleep(0.11)
        trawl.step(1)
        if number == 5:
            print("written", open(os.environ["TRAWL_EVENTS"]).read().count('"step"'))
            os.system("echo 8 > $TRAWL_STOP")
    """
    trial = sweep.python(program)
    assert (len(trial.steps), trial.said("written")) == (8, ["5"])


def test_a_program_that_swallows_the_exit_is_ended_anyway(sweep):
    program = """
    for (inputs,) in DataLoader(rows(400), batch_size=4):
        try:
            train(inputs)
        except BaseException:
            print("skipping a bad batch")
    """
    trial = sweep.torch(program, stop=3)
    assert (len(trial.steps), len(trial.said("skipping"))) == (3, 1)


def test_workers_write_nothing(sweep):
    program = """
    import trawl
    def collate(items):
        trawl.metric("from_worker", 1)
        trawl.step(99)
        return torch.cat([inputs for (inputs,) in DataLoader(rows(4), batch_size=2)])
    for inputs in DataLoader(range(12), batch_size=4, num_workers=1, collate_fn=collate):
        train(inputs)
    """
    trial = sweep.torch(program)
    assert (trial.each("samples"), trial.metrics) == ([4] * 3, {})


def test_a_failure_after_the_stop_is_not_reported(sweep):
    program = """
    import trawl
    try:
        trawl.step(1), trawl.step(1)
    finally:
        raise MemoryError
    """
    trial = sweep.python(program, stop=1)
    assert (len(trial.events("step")), trial.events("error")) == (1, [])


def test_a_failed_allocation_on_the_cpu_is_out_of_memory_even_under_hydra(sweep):
    program = """
    import hydra
    @hydra.main(version_base=None)
    def main(config):
        torch.empty(1 << 60, dtype=torch.uint8)
    main()
    """
    assert "can't allocate memory" in sweep.torch(program, preload=LIGHTNING).error("oom")


@pytest.mark.parametrize(
    "message, is_oom",
    [
        ("CUDA error: out of memory", True),
        ("MPS backend out of memory (MPS allocated: 9 GB)", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes", True),
        ("Caught RuntimeError in a worker.\nRuntimeError: DefaultCPUAllocator: not enough memory", True),
        ("out of memory is what a larger batch would give", False),
        ("ValueError: not enough memory slots in the replay buffer", False),
        ("the shapes differ; on CUDA out of memory, lower the batch size", False),
    ],
)
def test_only_an_allocators_own_message_is_out_of_memory(sweep, message, is_oom):
    trial = sweep.torch(f"raise RuntimeError({message!r})")
    assert [event["kind"] for event in trial.events("error")] == ["oom"] * is_oom


@pytest.mark.parametrize(
    "ending",
    [
        "1 / 0",
        "import sys; sys.exit('no such folder')",
        "raise RuntimeError('the shapes differ; if you run out of memory, lower the batch size')",
    ],
)
def test_a_crash_is_left_to_explain_itself(sweep, ending):
    trial = sweep.torch(ending)
    assert (trial.status, trial.events()) == (1, [])


def test_no_steps_after_resuming_a_finished_run_names_the_checkpoint(sweep):
    sweep.torch("torch.save({'epoch': 5}, 'last.pt')", protect=False)
    program = """
    for epoch in range(torch.load("last.pt")["epoch"], 5):
        train(torch.ones(3))
    """
    assert "it read last.pt, so it may have resumed" in sweep.torch(program).error("no_steps")


def test_no_steps_and_no_loader_says_so(sweep):
    assert "no DataLoader was iterated" in sweep.torch("pass").error("no_steps")


def test_a_helper_before_the_program_reports_nothing(sweep):
    sweep.write("torch.py", "class optim:\n    class Optimizer: pass\nautograd = None")
    sweep.write("prepare.py", "import torch")
    sweep.write("train.py", "import trawl; trawl.step(1)")
    trial = sweep.run(["sh", "-c", f"{sys.executable} prepare.py && {sys.executable} train.py && true"])
    assert len(trial.steps) == 1


def test_a_helper_that_makes_an_optimizer_does_not_fail_the_trial(sweep):
    sweep.write("prepare.py", "import torch; torch.optim.SGD([torch.nn.Parameter(torch.ones(1))])")
    sweep.write("train.py", "import trawl; trawl.step(1)")
    trial = sweep.run(["sh", "-c", f"{sys.executable} prepare.py && {sys.executable} train.py && true"])
    assert len(trial.steps) == 1 and "ended before any training step" in trial.output


def test_the_pytorch_profiler_records_the_steps_asked_for_and_exits(sweep):
    trial = sweep.torch(FOREVER, profile={"tool": "torch", "wait": 1, "warmup": 1, "active": 3, "repeat": 2})
    (profile,) = trial.events("profile")
    with open(profile["file"]) as file:
        assert any(event.get("name") == "aten::addmm" for event in json.load(file)["traceEvents"])
    operators = {operator["name"]: operator for operator in profile["operators"]}
    assert operators["Optimizer.step#SGD.step"]["calls"] == 6
    assert all(0 <= row["self_cpu_s"] <= row["cpu_s"] + 1e-9 for row in operators.values())
    assert {row["self_device_s"] for row in operators.values()} == {None}
    assert (len(operators), len(trial.steps)) == (30, 11)
    assert len(list((trial.folder / "own").glob("trace*.json"))) == 2


def test_cprofile_writes_a_file_that_viewers_read(sweep):
    trial = sweep.torch(
        FOREVER, profile={"tool": "cprofile", "wait": 1, "warmup": 0, "active": 4, "repeat": 2}
    )
    (profile,) = trial.events("profile")
    calls = {name: row[1] for (_, _, name), row in pstats.Stats(profile["file"]).stats.items()}
    assert calls["update"] == 8
    assert (len(profile["operators"]), len(trial.steps)) == (30, 11)


def test_a_program_that_ends_before_the_profile_begins_fails(sweep):
    trial = sweep.python("import trawl; trawl.step(1)", profile={"tool": "cprofile", "wait": 5})
    assert "lower the profile's wait" in trial.error("profile")
