"""Naming the slow lines. Faults here are sleeps or far larger than the step, so a busy machine hides none."""

import pytest
from harness import LIGHTNING, TORCH
from slow_programs import CLEAN, PLANTED, Planted, program


def diagnose(sweep, source, stop=14, preload=TORCH, **options):
    trial = sweep.run([sweep.write("train.py", source)], preload=preload, stop=stop, diagnose=True, **options)
    assert len(trial.steps) == stop
    (profile,) = trial.events("profile")
    return profile


def light(**parts):
    return program(**{"loader": "DataLoader(Data(640), batch_size=16)", "depth": 1, **parts})


CASES = {
    "saving": light(
        setup="class Big:\n    def __getstate__(self):\n        time.sleep(0.06)",
        after="if step % 3 == 0:\n    torch.save(Big(), 'last.pt')  # slow",
    ),
    "validation": light(
        setup="def score():\n    model.eval()\n    time.sleep(0.06)\n    model.train()",
        after="if step % 3 == 0:\n    score()  # slow",
    ),
    "logging": light(
        setup="class Text:\n    __str__ = lambda self: time.sleep(0.02) or ''",
        after="logging.warning(Text())  # slow",
    ),
    "gpu_sync": light(
        after="seen = [value.item() for value in model.head.weight.grad.flatten().repeat(3)]  # slow"
    ),
    "garbage_collection": light(setup="kept = [[] for _ in range(300_000)]", after="gc.collect()  # slow"),
    "empty_cache": light(
        setup="torch.cuda.memory.is_initialized = lambda: time.sleep(0.02)",
        after="torch.cuda.empty_cache()  # slow",
    ),
    "slow_transform": light(
        loader="DataLoader(Data(640), batch_size=16, num_workers=2)", item="time.sleep(0.004)  # slow"
    ),
    "slow_collate": light(
        loader="DataLoader(Data(640), batch_size=16, collate_fn=collate)",
        setup="def collate(samples):\n    time.sleep(0.02)  # slow\n    return default_collate(samples)",
    ),
    "python_loop": light(
        forward="for row in rows:  # slow\n    time.sleep(0.002)\n    rows = rows + row / 99"
    ),
    "worker_restart": light(
        loader="DataLoader(Data(64), 16, num_workers=1, worker_init_fn=lambda _: time.sleep(0.1))  # slow"
    ),
    "recompilation": light(
        setup="scale = torch.compile(lambda rows, name: rows * len(name), backend='eager')",
        forward="rows = scale(rows, str(step))  # slow",
    ),
    "other_work": light(forward="time.sleep(0.02)  # slow"),
    "anomaly_detection": PLANTED["anomaly detection"].source.replace("range(24)", "range(8)"),
    "padding": PLANTED["padding"].source,
}


@pytest.mark.parametrize("cause", CASES)
def test_the_planted_line_comes_first_with_its_cause(sweep, cause):
    planted = Planted(cause, CASES[cause])
    profile = diagnose(sweep, planted.source, stop=30 if cause == "worker_restart" else 14)
    first = profile["lines"][0]
    assert (first["file"], first["line"], first["cause"]) == (
        str(sweep.project / "train.py"),
        planted.line,
        cause,
    )
    assert first["source"].endswith("# slow") and first["fix"].endswith(".") and 0.2 < first["share"] <= 1
    assert profile["gpu_idle"] is None


def test_a_workers_time_counts_only_as_far_as_training_waits(sweep):
    def share(worker_seconds):
        source = light(
            loader="DataLoader(Data(640), batch_size=16, num_workers=1)",
            item=f"time.sleep({worker_seconds} * (index % 16 == 0))",
            forward="rows = rows + bool(time.sleep(0.04))",
        )
        return [line["share"] for line in diagnose(sweep, source)["lines"]]

    assert share(0.02) == []
    assert share(0.1) == [pytest.approx(0.55, abs=0.25)]


def test_a_librarys_transform_is_charged_to_the_line_that_made_it(sweep):
    source = """\
import torch
from torchvision import datasets, transforms
blur = transforms.GaussianBlur(41)
data = datasets.FakeData(400, (3, 64, 64), transform=transforms.Compose([transforms.ToTensor(), blur]))
model = torch.nn.Linear(64, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
for images, _ in torch.utils.data.DataLoader(data, 2):
    model(images).mean().backward()
    optimizer.step()
"""
    first = diagnose(sweep, source, preload=LIGHTNING)["lines"][0]
    assert (first["line"], first["cause"]) == (3, "slow_transform")


@pytest.mark.parametrize("name", ["a model with no modules", "a frozen teacher"])
def test_a_clean_program_has_no_lines(sweep, name):
    assert diagnose(sweep, CLEAN[name], stop=30)["lines"] == []


def test_what_happens_once_is_no_finding(sweep):
    source = program(after="if step == 5:\n    time.sleep(0.5)")
    assert diagnose(sweep, source, stop=20)["lines"] == []


def test_a_profile_groups_all_its_time_by_the_users_lines(sweep):
    source = program(after="time.sleep(0.1)  # slow")
    profile = diagnose(sweep, source, stop=9, profile={"tool": "torch", "wait": 1, "warmup": 1, "active": 6})
    causes = {line["source"]: line["cause"] for line in profile["lines"]}
    assert (causes["time.sleep(0.1)  # slow"], causes["loss.backward()"]) == ("other_work", "training")
    assert profile["operators"] and profile["gpu_idle"] is None


SIMULATED_TRACE = """\
import json, sys
sys.path.append(os.environ["TESTS"])
import fake_cuda
fake_cuda.install()
class Profile:
    start = stop = __init__ = lambda *_, **__: None
    def export_chrome_trace(self, path):
        kernels = [{"ph": "X", "cat": "kernel", "name": "k", "ts": at, "dur": 35} for at in (0, 65)]
        json.dump({"traceEvents": kernels}, open(path, "w"))
torch.profiler.profile = Profile
"""


def test_on_a_gpu_the_hosts_time_counts_only_as_far_as_the_gpu_idles(sweep, request):
    source = light(setup=SIMULATED_TRACE, after="time.sleep(0.03)")
    profile = diagnose(sweep, source, env={"TESTS": request.path.parent})
    assert profile["gpu_idle"]["share"] == profile["lines"][0]["share"] == 0.3


def test_the_compilers_own_use_of_anomaly_detection_is_not_blamed_on_the_program(sweep):
    # As the compiler does while it traces. Steps are far shorter whenever trawl tries turning it off.
    source = light(
        setup="with torch.autograd.detect_anomaly(check_nan=False):\n    pass\n"
        "import gc\nfrom trawl.diagnosis.experiments import AnomalyDetection\n"
        "(watch,) = [each for each in gc.get_objects() if type(each) is AnomalyDetection]",
        after="time.sleep(0 if watch._is_removed else 0.02)",
    )
    assert "anomaly_detection" not in {line["cause"] for line in diagnose(sweep, source, stop=30)["lines"]}
