"""Job scripts in the forms that Mila and the Alliance teach, unchanged, on the test cluster."""

import tarfile

import pytest
from job_scripts import ONE_TRIAL, TORCH, Job, provenance


@pytest.fixture
def site(project, slurm):
    """It gives each job a folder on the node, as those sites do."""
    return slurm.site(setup=['export SLURM_TMPDIR="$TMPDIR/job-$SLURM_JOB_ID"', 'mkdir "$SLURM_TMPDIR"'])


def test_one_task_behind_srun_and_bash_with_a_preparation_step(project, site):
    script = """
        #!/bin/bash
        #SBATCH --ntasks=1
        set -e
        echo "Starting on $(hostname) with $SLURM_CPUS_PER_TASK CPUs"
        cd "$SLURM_SUBMIT_DIR"
        srun --ntasks-per-node=1 bash -c 'mkdir "$SLURM_TMPDIR/data"; echo setup >>"$NOTES/steps"'
        export READS='$SLURM_TMPDIR/data/file' MEGABYTES=100
        srun bash -c '"$PYTHON" prepare.py "$SLURM_TMPDIR/data/file" && "$PYTHON" train.py'
        echo after >>"$NOTES/steps"
        """
    job = Job(project, script, site=site)
    rows = job.run()
    assert [row["state"] for row in rows] == ["done"] * 3
    assert job.steps() == ["setup", "prepare"] * len(project.jobs())
    runs = job.runs()
    assert all((run["left"], *run["reads"].values()) == ([], "prepared") for run in runs)
    assert len({(run["env"]["SLURM_JOB_ID"], run["env"]["SLURM_STEP_ID"]) for run in runs}) == len(runs)
    assert provenance(project)["training_line"] == 8
    for figures in (row["measurements"] for row in rows):
        assert figures["cpu_s"] > 0 and 100 << 20 < figures["ram_peak"] < 200 << 20


def test_several_ranks_that_srun_starts(project, site, pytorch):
    project.write("main.py", TORCH)
    script = """
        #!/bin/bash
        #SBATCH --ntasks-per-node=2
        srun --ntasks=1 python prepare.py "$SLURM_TMPDIR/file"
        export MASTER_ADDR=127.0.0.1 WORLD_SIZE=$SLURM_NTASKS
        srun bash -c 'export RANK=$SLURM_PROCID; python main.py --ddp'
        echo after >>"$NOTES/steps"
        """
    job = Job(project, script, stages=ONE_TRIAL, site=site, resources={"ranks_per_node": 2, "cpus": 1})
    [row] = job.run()
    assert (row["state"], row["provenance"]["ranks_joined"], job.steps()) == ("done", 2, ["prepare"])
    assert row["measurements"]["cpu_cores"] > 0


def test_a_virtualenv_and_data_on_the_node_and_a_closing_copy(project, site):
    with tarfile.open(project.folder / "data.tar", "w") as archive:
        archive.add(project.write("source/file", "data"), "file")
    result = project.write("scratch/result", "a real result")
    project.environment["SCRATCH"] = str(result.parent)
    script = """
        #!/bin/bash
        #SBATCH --account=lab
        echo setup >>"$NOTES/steps"
        "$PYTHON" -m venv --without-pip $SLURM_TMPDIR/env
        source $SLURM_TMPDIR/env/bin/activate
        mkdir $SLURM_TMPDIR/data
        tar xf data.tar -C $SLURM_TMPDIR/data
        READS='$SLURM_TMPDIR/data/file' python train.py
        cp $SLURM_TMPDIR/left-by-trial "$SCRATCH/result"
        echo after >>"$NOTES/steps"
        """
    job = Job(project, script, site=site)
    assert [row["state"] for row in job.run()] == ["done"] * 3
    assert job.steps() == ["setup"] * len(project.jobs()) and result.read_text() == "a real result"
    for run in job.runs():
        assert run["prefix"] == run["env"]["SLURM_TMPDIR"] + "/env"
        assert (run["left"], *run["reads"].values()) == ([], "data")
