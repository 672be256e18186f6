"""The sweeps in sweeps/, and the built-in worker under the runner."""

import os

import pytest
from builds import needs_worker
from project import PROGRAMS, ROOT

QUICKSTART = ROOT / "sweeps/quickstart.yaml"
BRIEFLY = ["--set", "measure.max_time=0.3s"]


def data_folder(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def on_fashion_mnist():
    return [QUICKSTART, "--set", f"workload.dataset.path={data_folder('TRAWL_TEST_FASHION_MNIST')}", *BRIEFLY]


@pytest.mark.parametrize("sweep", sorted(ROOT.glob("sweeps/*.yaml")), ids=lambda path: path.name)
def test_every_example_plans_without_a_warning(project, sweep):
    project.environment["IMAGES"] = str(project.folder)
    # The worker that was built here may have no CUDA.
    narval = project.write("narval.yaml", {"extends": "narval", "account": "lab", "worker": "/bin/true"})
    cluster = narval if "nodes:" in sweep.read_text() else "local"
    plan = project.json("plan", sweep, "--cluster", cluster)
    assert len(plan["stages"]) >= 3
    assert plan["warnings"] == []


def test_the_example_program_runs(project):
    (best,) = project.json(
        "run",
        ROOT / "sweeps/own_program.yaml",
        "--cluster",
        "local",
        "--set",
        "measure={max_time: 0.5s}",
        "--set",
        "remeasure=0",
    )
    assert best["measurements"]["slope"] > 0
    assert set(project.states()) == {"done"}


@needs_worker
def test_the_quick_start_trains_on_real_data(project):
    best = project.json("run", *on_fashion_mnist(), "--cluster", "local")[0]
    assert set(project.states()) == {"done"}
    assert (
        " ".join(dict.fromkeys(row["stage"] for row in project.rows()))
        == "start data gpus tune model cpus confirm"
    )
    assert best["measurements"]["epoch_samples"] == 60000
    assert best["measurements"]["phase.backward"] > 0
    assert best["provenance"]["libtorch"]
    advice = project.json("advise", "--epochs", 3)
    assert advice["work"]["samples"] == 180000
    assert advice["request"]["gain"]["baseline_samples_per_s"] > 0
    assert advice["answers"][0]["verdict"] != "unknown"
    assert "headroom" in advice["answers"][0]["evidence"][-1]


@needs_worker
def test_the_quick_start_works_with_resnet_18_on_photographs(project):
    dataset = f"{{kind: image_folder, path: {data_folder('TRAWL_TEST_PHOTOS')}}}"
    changes = ["workload.model=resnet18", f"workload.dataset={dataset}", "params.image_size=32"]
    changes += ["params.batch_size=4", "stages.tune.sweep.batch_size=[2, 8]"]
    project.trawl(
        "run", QUICKSTART, "--cluster", "local", *BRIEFLY, *(f"--set={change}" for change in changes)
    )
    assert set(project.states()) == {"done"}


@needs_worker
def test_on_slurm_a_gpu_that_is_only_a_token_never_gets_a_cpu_figure(project, slurm):
    # It does not say whether it has CUDA, so that it is sent to the GPUs.
    worker = project.write(
        "worker", f'#!/bin/sh\n[ "$1" = --version ] || exec {PROGRAMS}/trawl-worker "$@"\n'
    )
    worker.chmod(0o755)
    site = slurm.site(setup=["export CUDA_VISIBLE_DEVICES="], worker=str(worker))
    best = project.json("run", *on_fashion_mnist(), "--cluster", project.write("site.yaml", site))
    assert [(row["cluster"], row["gpu"]) for row in best] == [("alpha", "cpu")]
    on_gpus = [row for row in project.rows() if row["gpu"] != "cpu"]
    assert [row["state"] for row in on_gpus] == ["failed"] * 3 + ["skipped"] * 3
    assert all("CUDA" in row["cause"] for row in on_gpus[:3])


@needs_worker
def test_the_worker_infers_skips_what_the_device_lacks_and_is_profiled(project):
    workload = {
        "model": "gpt",
        "dataset": {"kind": "text", "path": project.write("text.txt", "a line\n" * 999).name},
    }
    stages = [{"sweep": {"cuda_graphs": [False, True]}}, {"mode": "infer"}]
    sizes = {"layers": 1, "width": 16, "heads": 2, "sequence_length": 8, "batch_size": 2}
    project.sweep(stages, workload=workload, params=sizes, measure={"max_time": "0.2s"})
    project.trawl("run", "sweep.yaml")
    trained, skipped, inferred = project.rows()
    assert trained["measurements"]["tokens_per_s"] == pytest.approx(8 * trained["samples_per_s"])
    assert skipped["state"] == "skipped" and "cuda_graphs" in skipped["cause"]
    assert inferred["measurements"]["latency_p99_s"] >= inferred["measurements"]["latency_p50_s"] > 0
    if not trained["provenance"]["libtorch"].startswith("1."):
        assert "aten::" in project.trawl("profile", "a1").stdout


def test_a_model_file_that_is_missing_is_reported_before_anything_is_queued(project):
    project.sweep([{}], workload={"model": "missing.pt", "dataset": "synthetic_text"})
    assert "there is no file" in project.trawl("plan", "sweep.yaml", status=2).stderr


def test_the_example_compares_the_latency_of_two_runtimes(project):
    python = os.environ.get("TRAWL_TEST_ONNX") or pytest.skip("TRAWL_TEST_ONNX is not set")
    project.environment["PATH"] = f"{os.path.dirname(python)}:{project.environment['PATH']}"
    briefly = [
        "--set=measure={max_time: 0.5s}",
        "--set=stages.latency.sweep.batch_size=[1]",
        "--set=remeasure=0",
    ]
    (best,) = project.json("run", ROOT / "sweeps/runtimes/sweep.yaml", "--cluster=local", *briefly)
    latencies = {row["params"]["runtime"]: row["measurements"]["latency_p95_s"] for row in project.rows()}
    assert set(latencies) == {"pytorch", "onnxruntime"} and min(latencies.values()) > 0
    assert best["objective"]["value"] == pytest.approx(min(latencies.values()), rel=0.03)
