"""The advice as a job script, and `trawl exec`."""

import json
import re
import subprocess
import sys

import pytest
from project import wait_until

PROGRAM = """\
import argparse, json, time, torch
parser = argparse.ArgumentParser()
parser.add_argument("--batchSize", type=int, default=8)
args = parser.parse_args()
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
# A long epoch, since trawl's rate includes the turn of each, and the stopwatch below does not.
loader = torch.utils.data.DataLoader(torch.ones(64 * 6000, 3), batch_size=args.batchSize)
ends = []
for inputs in loader:
    time.sleep(0.2)
    model(inputs).sum().backward()
    optimizer.step()
    ends.append(time.monotonic())
    if len(ends) == 40:
        break
rate = len(inputs) * (len(ends) - 11) / (ends[-1] - ends[10])
json.dump({"batch": len(inputs), "workers": loader.num_workers, "rate": rate}, open("checkpoint", "w"))
"""
SCRIPT = """\
#!/bin/bash
#SBATCH -c 2 --gres="gpu:rtx8000:1"   # what I always ask for
#SBATCH --mem-per-cpu=1G
#SBATCH --mail-type=NONE
# My training.
srun bash -c "OMP_NUM_THREADS=1 \\
    python train.py --batchSize 16" 2>&1
echo finished > after
"""
# A program that says what the reporter would, so that many forms of a line can be tried quickly.
STAND_IN = """\
import json, os
flag = {"names": ["--batch-size", "-b"], "given": %r}
facts = {"program": "main.py", "unsupported": {}, "setting_flags": {"batch_size": flag}}
with open(os.environ["TRAWL_EVENTS"], "a") as events:
    print(json.dumps({"event": "start", "provenance": facts}), file=events)
    for _ in range(30):
        print(json.dumps({"event": "step", "samples": 64, "seconds": 0.1}), file=events)
"""
ADVISED = [{"name": "only", "params": {"batch_size": 64, "num_workers": 1}}]


def test_the_written_script_is_taken_by_sbatch_and_trains_at_the_advised_rate(project, slurm, pytorch):
    project.write("train.py", PROGRAM)
    project.write("job.sh", SCRIPT)
    project.environment["XDG_CACHE_HOME"] = str(project.scratch)
    stage = ADVISED[0] | {"gpus": "v100", "resources": {"cpus": 1}, "measure": {"max_time": "3s"}}
    project.sweep([stage], slurm.site(), workload={"script": "job.sh"})
    (best,) = project.json("run", "sweep.yaml")
    assert "left as it is" in project.trawl("advise", "-o", "./job.sh", status=2).stderr
    request = project.json("advise", "--samples=3000", "-o", "faster.sh")["request"]
    written = (project.folder / "faster.sh").read_text()
    assert '#SBATCH -c 1 --gres="gpu:v100:1"   # what I always ask for\n' in written
    assert re.search(
        r'trawl exec num_workers=1 -- python train.py --batchSize 64" 2>&1\necho finished', written
    )
    assert "\n+#SBATCH -c 1" in request["script_diff"] and request["script_command"] == "sbatch faster.sh"
    assert (project.folder / "job.sh").read_text() == SCRIPT and not (project.folder / "checkpoint").exists()

    (project.folder / "after").unlink(missing_ok=True)
    environment = project.environment | {"SLURM_CONF": str(slurm.folder / "alpha/slurm.conf")}
    subprocess.run(["sbatch", "-o/dev/null", "faster.sh"], cwd=project.folder, env=environment, check=True)
    wait_until((project.folder / "after").exists)
    saved = json.loads((project.folder / "checkpoint").read_text())
    print(written, saved, best["samples_per_s"])
    assert saved == {"batch": 64, "workers": 1, "rate": pytest.approx(best["samples_per_s"], rel=0.1)}


def advised(project, line, *arguments, given=True):
    project.write("main.py", STAND_IN % given)
    project.write("job.sh", line + "\n")
    project.shadow("uv", 'shift; exec "$@"')
    project.shadow("python", f'exec {sys.executable} -S "$@"')
    project.shadow("torchrun", 'shift; exec python "$@"')
    project.sweep(ADVISED, workload={"script": ["job.sh", *arguments]})
    project.trawl("run", "sweep.yaml")
    request = project.json("advise", "-o", "faster.sh")["request"]
    lines = (project.folder / "faster.sh").read_text().splitlines()
    text = "\n".join(line for line in lines if not line.startswith("#"))
    return text.replace(f"{project.program} exec num_workers=1 --", "EXEC"), request["script_command"]


@pytest.mark.parametrize(
    "line, expected",
    [
        ("uv run python main.py -b16 > /dev/null", "uv run EXEC python main.py -b64 > /dev/null"),
        (
            'torchrun --standalone \\\n main.py --batch-size="$B"',
            'EXEC torchrun --standalone \\\n main.py --batch-size="64"',
        ),
        (
            "echo main.py; bash -c 'cd . && python main.py'",
            "echo main.py; bash -c 'cd . && EXEC python main.py --batch-size=64'",
        ),
        ('A=(-b 16\n--lr 1)\npython main.py "${A[@]}"', 'A=(-b 64\n--lr 1)\nEXEC python main.py "${A[@]}"'),
    ],
)
def test_settings_go_into_the_line_that_trains(project, line, expected):
    assert advised(project, line) == (expected, "bash faster.sh")


def test_a_flag_among_the_scripts_arguments_is_changed_there(project):
    assert advised(project, 'python main.py "$@"', "-b", "16") == (
        'EXEC python main.py "$@"',
        "bash faster.sh -b 64",
    )


def test_a_sweep_of_a_command_gets_a_whole_script(project):
    project.write("main.py", STAND_IN % True)
    site = {"scheduler": "local", "setup": ["export SITE=1"]}
    command = [sys.executable, "-S", "main.py", "-b", "16", "--out={{trial_dir}}"]
    project.sweep(ADVISED, site, workload={"command": command}, env={"A": "b c"})
    project.trawl("run", "sweep.yaml")
    project.trawl("advise", "-o", "faster.sh")
    written = (project.folder / "faster.sh").read_text()
    assert "export SITE=1\n" in written and "export A='b c'\n" in written and "main.py -b 64 " in written
    events = project.scratch / "events"
    environment = project.environment | {"TRAWL_EVENTS": str(events), "XDG_CACHE_HOME": str(project.scratch)}
    subprocess.run([project.folder / "faster.sh"], cwd="/", env=environment, check=True)
    assert events.exists()


def test_a_script_with_a_secret_is_not_stored(project):
    text, _ = advised(project, "export HF_TOKEN=abcdefgh12345678\npython main.py")
    assert "abcdefgh12345678" in text and "abcdefgh12345678" not in project.trawl("advise").stdout
    assert "abcdefgh12345678" not in next(project.store.glob("sweeps/*/sweep.json")).read_text()


def test_exec_needs_no_store_and_checks_its_settings(project):
    project.environment["XDG_CACHE_HOME"] = str(project.scratch)
    shown = project.trawl("exec", "num_workers=2", "compile=true", "--", "printenv", "TRAWL_REPORTER").stdout
    assert json.loads(shown) == {"measure": False, "knobs": {"num_workers": 2}, "switches": {"compile": True}}
    project.trawl("exec", "--", "sh", "-c", "exit 7", status=7)
    assert "num_workers" in project.trawl("exec", "num_worker=2", "--", "true", status=2).stderr
    assert "bf16" in project.trawl("exec", "precision=8", "--", "true", status=2).stderr
    assert not project.store.exists()
