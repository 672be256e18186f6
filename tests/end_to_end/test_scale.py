"""What must not grow with the number of jobs or trials."""

import collections

from many_jobs import note_questions, questions_in_a_pass, submit_waiting_jobs

# It fails for a multiple of its second argument, until there is a file named "mended".
QUICK_TRIAL = """[ $(($1 % $2)) != 0 ] || [ -e mended ] || { echo "a multiple of $(($1 % 2 == 0 ? 2 : 1))"; exit 1; }
step='{"event": "step", "samples": '$1', "seconds": 1}'
printf '%s\\n' "$step" "$step" "$step" >>"$TRAWL_EVENTS"
"""


def run_quick_trials(project, count):
    """Every fifth fails."""
    project.write("trial.sh", QUICK_TRIAL)
    stage = {"sweep": {"n": list(range(1, count + 1))}}
    project.sweep([stage], workload={"command": ["sh", "trial.sh", "{{n}}", "5"]})
    project.trawl("run", "sweep.yaml")
    return project.json("status")


def test_a_pass_asks_slurm_as_often_about_many_jobs_as_about_one(project, slurm):
    note_questions(project, "squeue", "sacct", "scontrol", "sinfo", "sbatch")
    for count in (1, 12):
        submit_waiting_jobs(project, slurm.site(directives=["--begin=now+1hour"]), count)
        assert questions_in_a_pass(project) == ["squeue"]
        project.trawl("cancel")


def test_a_sweep_of_many_trials_leaves_as_many_files_as_one_of_few(project):
    def count_files(trials):
        return len(list((project.store / "sweeps" / run_quick_trials(project, trials)["id"]).rglob("*")))

    assert count_files(5) == count_files(100) < 30


def test_status_keeps_its_counts_through_failures_and_a_retry(project):
    cluster = run_quick_trials(project, 25)["clusters"][0]
    assert (
        cluster["stages"][0]["trial_states"]
        == collections.Counter(project.states())
        == {"done": 20, "failed": 5}
    )
    failures = [(one["trials"], one["trial_id"].rsplit("-")[-1]) for one in cluster["failures"]]
    assert failures == [(3, "a5"), (2, "a10")]

    project.write("mended", "")
    project.trawl("retry")
    project.wait_for_the_end()
    cluster = project.json("status")["clusters"][0]
    assert (cluster["stages"][0]["trial_states"], cluster["failures"]) == ({"done": 25}, [])


def test_a_vast_grid_is_refused_or_sampled_without_being_expanded(project):
    vast = {"sweep": {name: list(range(100)) for name in "abcdef"}, "exclude": [{"a": 0}]}
    project.sweep([vast])
    assert "above the limit" in project.trawl("plan", "sweep.yaml", status=2).stderr
    project.sweep([vast | {"search": "random", "trials": 50}])
    assert project.json("plan", "sweep.yaml", "--scripts", "scripts")["stages"][0]["trials"] == 50
