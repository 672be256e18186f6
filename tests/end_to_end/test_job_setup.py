"""The folder and the Python that a site's setup lines leave a job with."""

import os
import subprocess

import pytest


@pytest.mark.parametrize("scheduler", ["local", "pbs", pytest.param("slurm", marks=pytest.mark.on_slurm)])
def test_a_sites_setup_runs_in_the_workloads_folder_as_doctor_says(project, request, scheduler):
    setup = ["source venv/bin/activate"]
    site = {"scheduler": "local"} if scheduler == "local" else request.getfixturevalue(scheduler).site()
    project.sweep([{}], site | {"setup": setup})
    findings = project.json("doctor", "sweep.yaml", status=1)
    assert [finding["check"] for finding in findings if not finding["ok"]] == ["the setup lines"]
    project.write("venv/bin/activate", "export ACTIVE=yes")
    project.trawl("doctor", "sweep.yaml")
    project.trawl("run", "sweep.yaml")
    assert project.runs()[0]["environment"]["ACTIVE"] == "yes"


def test_doctor_knows_that_a_pbs_job_lacks_the_shells_variables(project, pbs):
    project.environment["MY_MODULES"] = "yes"
    project.sweep([{}], pbs.site(setup=['test -n "$MY_MODULES"']))
    assert "FAILED  the setup lines" in project.trawl("doctor", "sweep.yaml", status=1).stdout


def path_in_job(project, site):
    """Runs the job's script up to the runner, on a node whose `module` and `conda` load the site's Python."""
    project.sweep([{}], site | {"account": "lab"})
    (script, *_) = project.json("plan", "sweep.yaml", "--scripts", "scripts")["scripts"]
    lines = (project.folder / script).read_text().splitlines()[:-1]
    lines = [line for line in lines if not line.startswith(("exec >>", "cd "))]
    node = 'module() { PATH=/site/bin:$PATH; }; conda() { module; }\n{}\necho "$PATH"'
    inherited = project.environment if site["extends"] == "trillium" else {"PATH": "/node/bin:" + os.defpath}
    ran = subprocess.run(
        ["/bin/bash", "-c", node.replace("{}", "\n".join(lines))],
        env=inherited,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip().split(":")


@pytest.mark.parametrize("profile", ["polaris", "aurora", "trillium"])
@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_users_environment_wins_over_a_profiles_but_not_over_their_own_setup(project, profile, variable):
    project.environment.pop("VIRTUAL_ENV", None)
    project.environment |= {variable: "/my env", "PATH": "/my env/bin:" + project.environment["PATH"]}
    assert path_in_job(project, {"extends": profile})[:2] == ["/my env/bin", "/site/bin"]
    assert path_in_job(project, {"extends": profile, "setup": ["conda activate other"]})[0] == "/site/bin"


def test_a_pbs_job_keeps_the_nodes_own_path_after_the_users(project):
    mine = project.environment["PATH"].split(":")
    assert path_in_job(project, {"extends": "sophia"})[: len(mine) + 1] == [*mine, "/node/bin"]
