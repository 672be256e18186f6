"""The shipped profiles, against what the sites' documentation asks of a job; discover and doctor."""

import subprocess

import pytest

# For one GPU type of each profile: lines that its script must have, and text that it must not.
EXPECTED = {
    "mila": ("a100l", ["--gres=gpu:a100l:1", "--partition=main"], ["--qos"]),
    "narval": (
        "a100_1g.5gb",
        ["--gpus-per-node=a100_1g.5gb:1", "--cpus-per-task=1", "--mem=15360M"],
        ["--partition", "--gres"],
    ),
    "rorqual": ("h100", ["--gpus-per-node=h100:1", "--time=00:13:00"], ["--partition"]),
    "fir": (
        "h100_2g.20gb",
        ["--gpus-per-node=nvidia_h100_80gb_hbm3_2g.20gb:1", "--cpus-per-task=3"],
        ["--partition"],
    ),
    "nibi": ("h100_3g.40gb", ["--gpus-per-node=h100_3g.40gb:1"], ["--partition"]),
    "trillium": ("h100", ["--gpus-per-node=1", "--time=00:15:00"], ["--mem", "--cpus-per-task"]),
    "tamia": ("h100", ["--gpus-per-node=h100:4", "--cpus-per-task=48", "--mem=0"], ["--partition"]),
    "killarney": ("l40s", ["--gpus-per-node=l40s:1"], ["--partition"]),
    "vulcan": ("l40s", ["--gpus-per-node=l40s:1"], ["--partition"]),
    "polaris": (
        "a100",
        [
            "-l select=1:system=polaris",
            "-q debug",
            "-l filesystems=home:eagle",
            "-A lab",
            "-l walltime=00:13:00",
        ],
        ["ngpus"],
    ),
    "sophia": ("a100", ["-l select=1", "-q by-gpu", "-A lab"], ["excl"]),
    "aurora": ("pvc", ["-l select=1", "-q debug", "-l filesystems=flare"], ["ngpus"]),
    "della": (
        "a100_40gb",
        ["--gres=gpu:1", '--constraint="nomig&gpu40"'],
        ["--partition", "--qos", "--mem=0"],
    ),
}


def directives(project, site, stage, **keys):
    """Those of the first stage's scripts, by GPU type."""
    project.sweep([stage], {"extends": site, "account": "lab"}, **keys)
    scripts = project.json("plan", "sweep.yaml", "--scripts", "scripts")["scripts"]
    subprocess.run(["shellcheck", "--exclude=SC2016", *scripts], cwd=project.folder, check=True)
    lines = {
        name.split("-", 2)[2].removesuffix(".sh"): (project.folder / name).read_text().splitlines()
        for name in scripts
    }
    return {
        gpu: [line.split(" ", 1)[1] for line in text if line.startswith(("#SBATCH", "#PBS"))]
        for gpu, text in lines.items()
    }


def test_every_shipped_profile_is_checked_here(project):
    assert {site["name"] for site in project.json("site", "list")} == {*EXPECTED, "local"}


@pytest.mark.parametrize("site", EXPECTED)
def test_scripts_pass_shellcheck_and_follow_the_sites_rules(project, site):
    gpu, wanted, unwanted = EXPECTED[site]
    lines = directives(project, site, {"gpus": ["cpu", "all"]})[gpu]
    assert set(wanted) <= set(lines)
    assert not [text for text in unwanted if text in "\n".join(lines)]


def test_milas_partition_follows_type_and_size(project):
    scripts = directives(project, "mila", {"gpus": ["cpu", "a100", "h100"]}, resources={"cpus": 12})
    assert "--partition=long-cpu" in scripts["cpu"]
    assert "--partition=long" in scripts["a100"]
    assert {"--partition=short-unkillable", "--gres=gpu:h100:4"} <= set(scripts["h100"])


def test_on_polaris_all_shapes_share_one_node_and_length_chooses_the_queue(project):
    stage = {"gpus": ["cpu", "all"], "resources": {"cpus": [2, 32]}, "repeats": 20}
    scripts = directives(project, "polaris", stage, resources={"time": "12:00:00"})
    assert list(scripts) == ["a100"]
    assert {"-q capacity", "-l walltime=02:43:00"} <= set(scripts["a100"])


@pytest.mark.parametrize(
    ("cluster", "changes", "message"),
    [
        ("graham", [], "its successor is nibi"),
        ("narvel", [], "the closest is 'narval'"),
        ("polaris", [], "'account: YOUR-PROJECT'"),
        ("trillium", ["resources.time=5m"], "the shortest job on trillium is 15m"),
        ("trillium", ["resources.cpus=25"], "has 24 CPUs"),
        ("narval", ["workload.stage_in='{{datasets.imagenet}}'"], "narval has no datasets.imagenet"),
    ],
)
def test_what_a_site_would_not_take_is_refused_before_submission(project, cluster, changes, message):
    project.sweep([{}])
    said = project.trawl(
        "submit", "sweep.yaml", "--cluster", cluster, *(f"--set={c}" for c in changes), status=2
    ).stderr
    assert message in said


@pytest.mark.parametrize(
    ("ending", "gpus", "status"),
    [(", for CPUs only", "all", 2), (", for CPUs only", "cpu", 0), ("", "all", 0)],
)
def test_a_worker_without_cuda_is_not_sent_to_queue_for_gpus(project, ending, gpus, status):
    worker = project.write("worker", f"#!/bin/sh\necho 'trawl-worker 1 (LibTorch 2){ending}'\n")
    worker.chmod(0o755)
    site = {"extends": "mila", "worker": "worker"}
    project.sweep([{"gpus": gpus}], site, workload={"model": "mlp", "dataset": "synthetic"})
    assert ("has no CUDA" in project.trawl("plan", "sweep.yaml", status=status).stderr) == bool(status)


def test_a_sites_data_set_and_writable_folders_are_used(project):
    project.sweep(
        [{}], workload={"model": "mlp", "dataset": {"kind": "image_folder", "path": "{{datasets.imagenet}}"}}
    )
    assert (
        "/datashare/imagenet/ILSVRC2012/train"
        in project.json("plan", "sweep.yaml", "--cluster", "nibi")["warnings"][0]
    )
    project.environment["SCRATCH"] = str(project.scratch)
    project.sweep([{}], {"scheduler": "local", "writable": ["$SCRATCH"]})
    assert "choose a store under $SCRATCH" in project.trawl("run", "sweep.yaml", status=2).stderr
    project.trawl("run", "sweep.yaml", "--store", project.scratch / "store")


def test_the_current_site_is_detected_and_the_users_own_file_for_it_wins(project):
    project.environment["CC_CLUSTER"] = "narval"
    project.sweep([{}], clusters=None)
    assert project.json("plan", "sweep.yaml")["clusters"] == ["narval"]
    project.write("config/trawl/sites/narval.yaml", "extends: narval\naccount: def-me\n")
    (script,) = project.json("plan", "sweep.yaml", "--scripts", ".")["scripts"]
    assert "--account=def-me" in (project.folder / script).read_text()


def test_a_discovered_site_passes_doctor_and_runs(project, slurm):
    project.environment["SLURM_CONF"] = str(slurm.folder / "alpha/slurm.conf")
    project.trawl("site", "discover", "-o", "found.yaml")
    checks = {finding["check"] for finding in project.json("doctor", "--cluster", "found.yaml")}
    assert {
        "a job with a100l",
        "a job with rtx8000",
        "a job with v100",
        "partition debug",
        "partition long",
    } <= checks
    project.sweep([{"gpus": "v100"}])
    project.trawl("run", "sweep.yaml", "--cluster", "found.yaml")
    assert project.jobs()[0]["partition"] == "main"


@pytest.mark.parametrize(
    ("keys", "problem", "remedy"),
    [
        ({"account": "nope"}, "Invalid account", "sacctmgr show assoc"),
        ({"partition": "nope"}, "invalid partition", "sinfo"),
        ({"qos": "nope"}, "Invalid qos", "format=qos"),
        ({"gpus": {"h100": {}}}, "a job with h100", "trawl site discover"),
        ({"setup": ["module load nothing"]}, "the setup lines", "correct 'setup'"),
        ({"datasets": {"mine": "/no/such"}}, "cannot read /no/such", "correct 'datasets'"),
    ],
)
def test_doctor_says_what_is_wrong_and_how_to_mend_it(project, slurm, keys, problem, remedy):
    said = project.trawl(
        "doctor", "--cluster", project.write("site.yaml", slurm.site(**keys)), status=1
    ).stdout
    assert said.count("FAILED") == 1
    assert problem in said and remedy in said


def test_doctor_tries_the_sweeps_own_sizes(project, slurm):
    project.sweep([{"name": "big", "resources": {"cpus": [1, 64]}}], slurm.site())
    assert "lower the resources of stage 'big'" in project.trawl("doctor", "sweep.yaml", status=1).stdout
