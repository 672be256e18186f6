"""What is recorded beside a rate: use of the machine, the page cache, and provenance."""

import os
import subprocess
import sys

import pytest
from builds import needs_portable
from project import COMMAND, PROGRAMS

MEBIBYTE = 1 << 20
# Its steps say that they take 10 ms, so 200 of them end the trial however busy the machine is.
PROGRAM = """
import json, os, pathlib, time
def report(epoch):
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        print(json.dumps({"event": "step", "samples": 1, "seconds": 0.01, "epoch": epoch}), file=events)
"""
HOLDS_AND_BURNS = """
hoard = b"x" * (100 << 20)
for child in range(2):
    if os.fork() == 0:
        while time.process_time() < 0.5: pass
        time.sleep(0.7)
        os._exit(0)
os.wait(), os.wait()
report(0), report(0)
"""
READS_DATA = """
pathlib.Path("data/lock").unlink(missing_ok=True)
for epoch in range(4):
    for path in pathlib.Path("data").iterdir():
        path.read_bytes()
        report(epoch)
        time.sleep(0.015)
"""
ONE_GPU = {"scheduler": "local", "gpus": {"a100": {"device": "0"}}}


def program(body):
    return {"command": [sys.executable, "-S", "-c", PROGRAM + body]}


def test_cpu_and_memory_are_those_of_the_whole_tree_and_shared_pages_count_once(project):
    project.sweep([{}], workload=program(HOLDS_AND_BURNS), resources={"cpus": 2})
    figures = project.json("run", "sweep.yaml")[0]["measurements"]
    assert 1 <= figures["cpu_s"] < 2
    assert figures["cpu_share"] == pytest.approx(figures["cpu_cores"] / 2)
    assert 100 * MEBIBYTE < figures["ram_peak"] < 190 * MEBIBYTE
    assert not [name for name in figures if name.startswith("gpu_")]
    series = project.query("SELECT seconds, cpu_cores, ram FROM telemetry ORDER BY seconds")
    assert len(series) >= 2 and max(cores for _, cores, _ in series) > 0
    assert max(ram or 0 for *_, ram in series) == pytest.approx(figures["ram_peak"], abs=1)


def test_what_runs_under_srun_without_protection_is_unknown_and_not_zero(project, slurm):
    workload = {"command": ["srun", *COMMAND], "reporter": {"protect": False}}
    project.sweep([{}], slurm.site(), workload=workload, params={"sleep": 1})
    figures = project.json("run", "sweep.yaml")[0]["measurements"]
    assert "wall_s" in figures and not {"cpu_cores", "cpu_s", "ram_peak"} & set(figures)


def test_the_page_cache_is_emptied_or_filled_as_asked_and_each_result_says_which(project):
    if subprocess.check_output(["stat", "-fc%T", project.folder], text=True).strip() in ["tmpfs", "ramfs"]:
        pytest.skip("files in memory cannot leave the page cache")
    for number in range(30):
        project.write(f"data/{number}", "").write_bytes(os.urandom(MEBIBYTE // 4))
    stages = [{"name": "cold", "cache": "cold"}, {"name": "warm", "cache": "warm"}]
    project.write("data/lock", "")
    project.sweep(stages, workload=program(READS_DATA) | {"data": "data"}, measure={"within": 0})
    project.trawl("run", "sweep.yaml")
    cold, warm = project.rows()
    assert cold["cache"] in ["cold", "mixed"] and warm["cache"] == "warm"
    # More than one epoch's worth, so it was emptied again.
    assert cold["measurements"]["storage_bytes"] > 10 * MEBIBYTE
    assert warm["measurements"]["storage_bytes"] < 3 * MEBIBYTE


def test_data_that_cannot_be_kept_warm_is_refused(project):
    with project.write("data/large", "").open("wb") as file:
        file.truncate(300 * MEBIBYTE)
    project.sweep(
        [{}], workload={"command": COMMAND, "data": "data"}, cache="warm", resources={"mem": "200M"}
    )
    assert "data (300M) to fit in memory (200M)" in project.trawl("run", "sweep.yaml", status=1).stderr


@pytest.mark.parametrize("trawl", ["trawl", pytest.param("portable/trawl", marks=needs_portable)])
def test_gpu_figures_come_from_the_card_that_cuda_shows_and_not_the_first_on_the_bus(project, trawl):
    project.program = PROGRAMS / trawl
    project.fake_nvidia()
    project.sweep([{"gpus": "a100"}], ONE_GPU, params={"sleep": 1.5})
    (best,) = project.json("run", "sweep.yaml")
    assert (best["provenance"]["gpu_model"], best["provenance"]["gpu_driver"]) == ("NVIDIA A100", "550.54")
    figures = best["measurements"]
    assert (figures["gpu_utilization"], figures["gpu_memory"]) == (pytest.approx(0.9), 20 << 30)
    assert figures["gpu_energy_j"] > 0 and figures["gpu_power_w"] == pytest.approx(250, rel=0.1)
    assert "throttled" in best["flags"]
    assert set(project.query("SELECT gpu, utilization, power_w FROM gpu_telemetry")) == {(0, 0.9, None)}


@pytest.mark.parametrize(
    ("maker", "libraries", "model"),
    [
        ("amd", ["librocm_smi64.so", "libamdhip64.so"], "Instinct MI300A"),
        ("intel", ["libze_loader.so.1"], "Data Center GPU Max 1550"),
    ],
)
def test_other_makers_figures_come_from_the_card_or_tile_that_the_program_sees(
    project, maker, libraries, model
):
    if not (PROGRAMS / f"libfake_{maker}.so").exists():
        pytest.skip("its stand-in needs the maker's headers")
    project.fake_driver(maker, libraries)
    project.sweep([{"gpus": "a100"}], ONE_GPU, params={"sleep": 1})
    (best,) = project.json("run", "sweep.yaml")
    assert (best["provenance"]["gpu_model"], best["provenance"]["gpu_memory_total"]) == (model, 64 << 30)
    figures = best["measurements"]
    assert (figures["gpu_utilization"], figures["gpu_memory"]) == (pytest.approx(0.7), 16 << 30)
    assert maker == "intel" or figures["gpu_power_w"] == pytest.approx(300)


@pytest.mark.parametrize(
    ("given", "seen"),
    [({"ROCR": "4,5"}, {"ROCR": "4"}), ({"ROCR": "4,5", "HIP": "1,0"}, {"ROCR": "4,5", "HIP": "1"})],
)
def test_a_trial_sees_only_as_many_of_a_jobs_amd_cards_as_it_is_to_use(project, given, seen):
    setup = [f"export {name}_VISIBLE_DEVICES={cards}" for name, cards in given.items()]
    project.sweep([{"gpus": "a100"}], ONE_GPU | {"setup": ["unset CUDA_VISIBLE_DEVICES", *setup]})
    project.trawl("run", "sweep.yaml")
    (run,) = project.runs()
    assert {name: run["environment"][f"{name}_VISIBLE_DEVICES"] for name in given} == seen


def test_without_a_stated_limit_the_cgroups_memory_is_what_data_must_fit_in(project, slurm):
    slurm.require_limits()
    with project.write("data/large", "").open("wb") as file:
        file.truncate(1500 * MEBIBYTE)
    site = slurm.site(resources={"cpus": 1})
    project.sweep([{}], site, workload={"command": COMMAND, "data": "data"}, cache="warm")
    assert "to fit in memory" in project.trawl("run", "sweep.yaml", status=1).stderr


@pytest.mark.parametrize(("order", "utilization"), [("PCI_BUS_ID", 0.05), ("FASTEST_FIRST", None)])
def test_without_cuda_a_number_names_one_of_unlike_cards_only_in_the_order_of_the_bus(
    project, order, utilization
):
    project.fake_nvidia(["libnvidia-ml.so.1"])
    project.sweep([{"gpus": "a100"}], ONE_GPU, params={"sleep": 1}, env={"CUDA_DEVICE_ORDER": order})
    figures = project.json("run", "sweep.yaml")[0]["measurements"]
    assert figures.get("gpu_utilization") == pytest.approx(utilization)


def test_provenance_names_the_code_and_the_software_and_holds_no_secret(project):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=project.folder, text=True).strip()

    project.environment |= {"LOADEDMODULES": "gcc/12:cuda/12.6", "HF_TOKEN": "hunter2", "VIRTUAL_ENV": "/env"}
    project.shadow("mpiexec", "printf 'HYDRA build details:\\n    Version:   4.1.2\\n'")
    project.sweep([{}])
    assert project.json("run", "sweep.yaml")[0]["provenance"]["git_commit"] is None
    git("init", "-q")
    git("add", "workload.py")
    git("commit", "-qm", "first")
    facts = project.json("run", "sweep.yaml")[0]["provenance"]
    assert (facts["git_commit"], facts["git_dirty"]) == (git("rev-parse", "HEAD"), False)
    assert (facts["modules"], facts["python_environment"]) == (["gcc/12", "cuda/12.6"], "/env")
    assert facts["mpi"] == "MPICH 4.1.2"
    mounted = subprocess.check_output(["df", "--output=fstype", project.folder], text=True).split()[-1]
    assert facts["file_system"] == mounted
    with (project.folder / "workload.py").open("a") as script:
        script.write("# changed\n")
    assert project.json("run", "sweep.yaml")[0]["provenance"]["git_dirty"] is True
    assert subprocess.run(["grep", "-rq", "hunter2", project.store]).returncode == 1
