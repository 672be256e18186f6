"""A job script in place of a sweep file."""

import pytest

G = 1 << 30
SITE = {
    "name": "lab",
    "scheduler": "slurm",
    "gpus": {"rtx8000": {}, "big": {"gres": "a100l"}, "v100": {"gres": "", "constraint": "volta"}},
    "partitions": [{"name": "main"}, {"name": "fast", "gpus": ["big"]}],
}


def plan(project, directives, *options, site=SITE, status=0):
    project.write("job.sh", f"#!/bin/bash\n{directives}\nsrun python train.py\n")
    project.write("site.yaml", site)
    if status:
        return project.trawl("plan", "job.sh", "--cluster=site.yaml", status=status).stderr
    return project.json("plan", "job.sh", "--cluster=site.yaml", *options)


def asked(planned):
    script = planned["job_script"]
    names = ["nodes", "ranks_per_node", "gpus_per_node", "cpus", "mem", "time"]
    return (script["gpu"], *(script["resources"][name] for name in names))


@pytest.mark.parametrize(
    "directives, expected",
    [
        ("#SBATCH --gres=gpu:a100l:1 -c4 --mem 16G -t 90 # -c 9", ("big", 1, 1, 1, 4, 16 * G, 5400)),
        (
            "#SBATCH -G rtx8000:2 --cpus-per-g=3\n#SBATCH --mem-per-gpu=2gb",
            ("rtx8000", 1, 1, 2, 6, 4 * G, None),
        ),
        (
            "#SBATCH -n4 -N2 --gpus-per-task=a100l:1 -c 2 --mem-per-cpu=512 -t 1-12",
            ("big", 2, 2, 2, 2, G, 129600),
        ),
        ("#SBATCH --gpus-per-node=1 -C 'volta' --time=10:30", ("v100", 1, 1, 1, 1, None, 660)),
        ("#SBATCH --tres-per-task=cpu=3,gres/gpu:a100l=1", ("big", 1, 1, 1, 3, None, None)),
        ("#SBATCH --gres=gpu -p fast", ("big", 1, 1, 1, 1, None, None)),
        ("#SBATCH --gres=gpu:2 --ntasks-per-gpu=2", (None, 1, 4, 2, 1, None, None)),
        (
            "#SBATCH -c2 -c3\n##SBATCH -G1\n# SBATCH -G1\n #SBATCH -G1\ntrue\n#SBATCH -G1",
            ("cpu", 1, 1, 0, 3, None, None),
        ),
    ],
)
def test_directives_are_read_as_sbatch_reads_them(project, directives, expected):
    assert asked(plan(project, directives)) == expected


def test_and_as_qsub_reads_them(project):
    site = {"name": "lab", "scheduler": "pbs", "gpus": {"v100": {}, "a100": {"select": "gpu_model=a100"}}}
    directives = (
        "  #PBS -A lab -l walltime=90:00,select=2:ncpus=8:mpiprocs=2:ngpus=2:mem=8gb:gpu_model=a100 -m abe"
    )
    planned = plan(project, directives, site=site)
    assert asked(planned) == ("a100", 2, 2, 2, 4, 4 * G, 5400)
    assert [note["directive"] for note in planned["job_script"]["left_out"]] == ["-m abe"]


def test_jobs_get_the_harmless_directives_and_a_partition_only_if_it_has_their_gpu(project):
    directives = "#SBATCH -A lab -p fast -q high --tmp=9G -G a100l:1\n#SBATCH -a 3-9 --mail-type=END -o x.out"
    planned = plan(project, directives, "--scripts=jobs", "--set=stages.start.gpus=[big, rtx8000]")
    assert planned["name"] == "job"
    left_out = [(note["line"], note["directive"]) for note in planned["job_script"]["left_out"]]
    assert left_out == [(3, "--array=3-9"), (3, "--mail-type=END"), (3, "--output=x.out")]
    own, other = (next(project.folder.glob(f"jobs/*-{gpu}.sh")).read_text() for gpu in ["big", "rtx8000"])
    assert "--partition=fast" in own and "--qos=high" in own and "export SLURM_ARRAY_TASK_ID=3" in own
    assert "--partition=main" in other and "--qos" not in other
    for job in (own, other):
        assert "--account=lab" in job and "--tmp=9G" in job and "--mail" not in job and "--array" not in job
    assert "--mail-type=END (line 3)" in project.trawl("plan", "job.sh", "--cluster=site.yaml").stdout


def test_a_type_that_cannot_hold_the_job_is_left_out(project):
    project.write(
        "job.sh", "#!/bin/bash\n#SBATCH -n4 --ntasks-per-node=2 --gpus-per-task=l40s:1\nsrun python x.py"
    )
    assert "h100 is left out" in project.json("plan", "job.sh", "--cluster=mila")["warnings"][0]


def test_arguments_options_and_init(project):
    planned = plan(project, "#SBATCH -c 2 --mem=1G", "--lr", "0.1")
    assert planned["job_script"]["arguments"] == ["--lr", "0.1"]
    project.trawl("init", "--", "sbatch", "-c", "6", "job.sh", "--set", "a b")
    script = project.json("plan", "sweep.yaml", "--cluster=site.yaml")["job_script"]
    assert (script["arguments"], script["resources"]["cpus"], script["resources"]["mem"]) == (
        ["--set", "a b"],
        6,
        G,
    )


@pytest.mark.parametrize(
    "directive, cause",
    [
        ("--mem=1.5G", "not a whole number"),
        ("--time=2h", "the time is not"),
        ("--gpu=1", "write it in full"),
        ("-c $CPUS", "cannot use variables"),
        ("--mem = 4G", "not an option"),
        ("-J 'my job", "never closed"),
        ("hetjob", "several parts"),
        ("\N{EN DASH}mem=4G", "word processor"),
    ],
)
def test_a_wrong_directive_is_named(project, directive, cause):
    message = plan(project, f"#SBATCH {directive}", status=2)
    assert message.startswith("job.sh:2:") and cause in message


def test_a_script_as_people_save_it(project):
    clean = plan(project, "#SBATCH -c 2")
    script = project.folder / "job.sh"
    text = script.read_bytes()
    script.write_bytes(text.rstrip())
    assert project.json("plan", "job.sh", "--cluster=site.yaml") == clean
    for saved, cause in [
        (text.replace(b"\n", b"\r\n"), "Windows line ends"),
        (b"\xef\xbb\xbf" + text, "byte order mark"),
        (text.decode().encode("utf-16"), "UTF-16"),
    ]:
        script.write_bytes(saved)
        assert cause in project.trawl("plan", "job.sh", "--cluster=site.yaml", status=2).stderr


def test_with_no_site_file_the_cluster_is_discovered(project, slurm):
    project.environment["SLURM_CONF"] = str(slurm.folder / "alpha/slurm.conf")
    project.write("job.sh", "#!/bin/bash\n#SBATCH --gres=gpu:v100:1\npython train.py\n")
    assert project.json("plan", "job.sh")["job_script"]["gpu"] == "v100"
