"""A job script is set up once in each job, and only its training is repeated."""

import tarfile

import pytest
from job_scripts import ONE_TRIAL, TORCH, Job, provenance


def test_the_set_up_runs_once_and_its_files_are_seen_by_every_trial(project):
    project.write("old/kept", "the user's")
    project.write("old/removed", "the user's")
    job = Job(
        project,
        """
        #!/bin/bash
        set -eu
        trap 'echo trap >>"$NOTES/steps"' EXIT
        echo setup >>"$NOTES/steps"; sleep 1
        cd "$SLURM_SUBMIT_DIR"
        mkdir -p made/deep && cd $_ && echo made >file && cd ../..
        mv old/kept made/moved; rm old/removed
        echo local >"$SLURM_TMPDIR/file"
        "$PYTHON" prepare.py prepared
        export READS='made/deep/file made/moved prepared $SLURM_TMPDIR/file'
        options=(--name "two words" "$(ls old)")
        srun --ntasks 1 "$PYTHON" train.py "${options[@]}" 2>&1 | tee log
        echo after >>"$NOTES/steps"
        """,
    )
    rows = job.run()
    assert [row["state"] for row in rows] == ["done"] * 3
    assert job.steps() == ["setup", "prepare"]
    runs = job.runs()
    assert [run["env"]["TRIAL"] for run in runs] == ["a", "a", "b", "c"]
    for run in runs:
        assert list(run["reads"].values()) == ["made\n", "the user's", "prepared", "local\n"]
        assert (run["left"], run["arguments"]) == ([], ["--name", "two words", ""])
        assert run["cwd"] == str(project.folder)
    facts = provenance(project, 1)
    assert facts["training_line"] == 12 and facts["training_command"][1:3] == ["train.py", "--name"]
    [(setup_s,)] = project.query("SELECT staging_s FROM attempts")
    assert setup_s >= 1


def test_each_trial_has_its_own_arguments_variables_and_cpus(project):
    script = """
        echo setup >>"$NOTES/steps"
        size=${1:-8}
        export THREADS=$((TRAWL_CPUS * 2))
        echo "training with $size"
        "$PYTHON" train.py --size "$size" "$TRIAL" "$@"
        """
    stages = [{"name": "all", "sweep": {"size": [1, 2], "resources.cpus": [1, 2]}}]
    job = Job(project, script, ["{{size}}"], stages, env={"TRIAL": "t{{size}}"})
    job.run()
    assert job.steps() == ["setup"] * len(project.jobs())
    seen = {(*run["arguments"], run["env"]["THREADS"], run["cpus"]) for run in job.runs()}
    assert seen == {("--size", n, f"t{n}", n, str(2 * cpus), cpus) for n in "12" for cpus in (1, 2)}


def test_a_set_up_that_uses_a_swept_value_runs_again_from_nothing(project):
    script = """
        set -e
        mkdir "$SLURM_TMPDIR/data" data
        echo "$TRIAL" >"$SLURM_TMPDIR/data/file"
        READS='$SLURM_TMPDIR/data/file' "$PYTHON" train.py
        """
    job = Job(project, script)
    job.run()
    assert {(run["env"]["TRIAL"], *run["reads"].values()) for run in job.runs()} == {
        (t, f"{t}\n") for t in "abc"
    }
    assert "line 3 uses a value that differs" in project.trawl("logs", "a2").stdout


@pytest.mark.parametrize(
    "line",
    [
        """bash -c '"$PYTHON" prepare.py file && READS=file "$PYTHON" train.py; echo inner >>"$NOTES/steps"'""",
        'bash <<END\n"$PYTHON" prepare.py file\nREADS=file "$PYTHON" train.py\nEND',
        '"$PYTHON" prepare.py file; READS=file "$PYTHON" train.py & wait',
        'main() { local name=$1; "$PYTHON" prepare.py $name; READS=$name "$PYTHON" train.py; }; main file',
        '"$PYTHON" prepare.py file; READS=file exec "$PYTHON" train.py',
    ],
    ids=["bash -c", "here-document", "background", "function", "exec"],
)
def test_the_ways_to_start_the_training(project, line):
    job = Job(project, f'{line}\ncp job.sh "$NOTES/steps"\n', stages=ONE_TRIAL)
    assert [row["state"] for row in job.run()] == ["done"]
    assert job.steps() == ["prepare"]
    assert [run["reads"] for run in job.runs()] == [{"file": "prepared"}] * 2


def test_a_crash_costs_only_its_trial_and_the_script_does_not_go_on(project):
    script = 'echo setup >>"$NOTES/steps"\n"$PYTHON" train.py\necho after >>"$NOTES/steps"'
    job = Job(project, script, stages=[{"name": "only", "sweep": {"env.ACT": ["a", "crash", "b"]}}])
    rows = job.run()
    assert [row["state"] for row in rows] == ["done", "failed", "done"]
    assert "it broke" in rows[1]["cause"] and job.steps() == ["setup"]


@pytest.mark.parametrize(
    "training, workload",
    [
        ("""sh -c 'echo 50 samples/s'""", {"metrics": {"samples_per_s": "{} samples/s"}}),
        ("""sh -c 'for _ in 1 2 3; do cat step >>"$TRAWL_EVENTS"; done'""", {}),
        ('"$PYTHON" train.py', {"reporter": {"protect": False}}),
    ],
    ids=["prints", "protocol", "unprotected"],
)
def test_a_script_that_is_run_whole_still_ends_with_its_training(project, training, workload):
    project.write("step", '{"event":"step","samples":1,"seconds":1}\n')
    script = (
        f'cd "$NOTES"; cp "$SLURM_SUBMIT_DIR"/{{step,train.py}} .\n{training}\necho after >>"$NOTES/steps"'
    )
    job = Job(project, script, workload=workload)
    assert [row["state"] for row in job.run()] == ["done"] * 3
    assert job.steps() == [] and provenance(project)["training_line"] == 2


@pytest.mark.parametrize(
    "script, cause",
    [
        ('for seed in 1 2; do\n  "$PYTHON" train.py $seed\ndone', "line 2 trains more than once"),
        ('for seed in 1 2; do\n  "$PYTHON" train.py $seed &\ndone; wait', "line 2 trains more than once"),
        (
            '"$PYTHON" train.py\ncp train.py copy.py\n"$PYTHON" tune.py',
            "line 1 trains, and line 3 starts another",
        ),
        ("for seed in 1 2; do\n  sbatch other.sh $seed\ndone", "sbatch on line 2 was not run"),
        (
            'true\n"$PYTHON" prepare.py file\necho done',
            "no training was found; the last program that it started is on line 2",
        ),
        ("set -e\ntar xf absent.tar\n", "job.sh, line 2: it exited with status 2"),
    ],
    ids=["loop", "side by side", "two", "launcher", "none", "fails"],
)
def test_a_script_that_cannot_be_used_is_told_by_its_line(project, script, cause):
    project.write("tune.py", "loss.backward()")
    project.shadow("sbatch", 'echo submitted >>"$NOTES/steps"')
    job = Job(project, script, stages=ONE_TRIAL)
    assert cause in job.run(status=1)[0]["cause"]
    assert "submitted" not in job.steps()


def test_an_evaluation_after_the_training_is_no_second_training(project):
    job = Job(project, '"$PYTHON" train.py\n"$PYTHON" train.py --evaluate', stages=ONE_TRIAL)
    assert [row["state"] for row in job.run()] == ["done"]
    assert all(run["arguments"] == [] for run in job.runs())


def test_a_secret_in_the_trainings_arguments_is_not_stored(project):
    job = Job(project, '"$PYTHON" train.py --api-key "$(echo hunter2)hunter2"', stages=ONE_TRIAL)
    job.run()
    assert provenance(project)["training_command"][-2:] == ["--api-key", "***"]


def test_a_pbs_script_as_alcf_teaches(project, pbs):
    with tarfile.open(project.folder / "data.tar", "w") as archive:
        archive.add(project.write("source/file", "data"), "file")
    script = f"""
        #!/bin/bash -l
        #PBS -l select=1:system=polaris
        export NOTES='{project.folder.parent}/notes'
        cd "${{PBS_O_WORKDIR}}"
        echo setup >>"$NOTES/steps"
        "$PYTHON" -m venv --without-pip venv && export PATH="$PWD/venv/bin:$PATH"
        mkdir data && tar xf data.tar -C data
        READS=data/file python train.py
        echo after >>"$NOTES/steps"
        """
    job = Job(project, script, site=pbs.site(), env={"PYTHON": "python3"})
    assert [row["state"] for row in job.run()] == ["done"] * 3
    assert job.steps() == ["setup"] * len(project.jobs())
    assert {(run["prefix"], run["reads"]["data/file"]) for run in job.runs()} == {
        (f"{project.folder}/venv", "data")
    }


def test_pytorch_under_torchrun(project, pytorch):
    project.write("main.py", TORCH)
    script = """
        python prepare.py file
        torchrun --standalone --nproc-per-node 2 main.py --ddp
        echo after >>"$NOTES/steps"
        """
    job = Job(project, script, stages=ONE_TRIAL)
    assert [row["state"] for row in job.run()] == ["done"]
    facts = provenance(project)
    assert (facts["ranks_joined"], facts["training_line"], job.steps()) == (2, 2, ["prepare"])
