"""Plays qsub, qstat, qselect and qdel where there is no PBS. test_pbs.py holds it to real, captured output.

It runs jobs on this machine, one GPU job at a time, and keeps them as JSON files in $PBS_STAND_IN.
"""

import contextlib
import fcntl
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

HOME = Path(os.environ["PBS_STAND_IN"])
SERVER = "login1"
QUEUES = {"workq", "debug"}
TIMES = ("qtime", "etime", "stime", "mtime", "obittime")


def fail(status, message):
    print(message, file=sys.stderr)
    sys.exit(status)


@contextlib.contextmanager
def locked(name):
    with open(HOME / name, "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def load(job_id):
    path = HOME / f"{job_id.split('.')[0]}.json"
    return json.loads(path.read_text()) if path.exists() else None


def update(job_id, **attributes):
    """Returns False, and changes nothing, if the job has ended."""
    with locked("jobs.lock"):
        job = load(job_id) or {}
        if job.get("job_state") == "F":
            return False
        (HOME / "draft").write_text(json.dumps(job | attributes | {"mtime": time.time()}))
        (HOME / "draft").rename(HOME / f"{job_id.split('.')[0]}.json")
        return True


def qsub(*arguments):
    script = Path(arguments[-1]).read_text()
    words = [
        word for line in script.splitlines() if line.startswith("#PBS") for word in shlex.split(line)[1:]
    ]
    words += [word for word in arguments[:-1] if word != "-h"]
    pairs = list(zip(words[::2], words[1::2], strict=True))
    options, resources = dict(pairs), dict(value.split("=", 1) for option, value in pairs if option == "-l")
    if options.get("-q", "workq") not in QUEUES:
        fail(170, "qsub: Unknown queue")
    gpus = int(dict(part.split("=") for part in resources.get("select", "1").split(":")[1:]).get("ngpus", 0))
    with locked("ids.lock"):
        job_id = f"{len(list(HOME.glob('*.sh'))) + 1}.{SERVER}"
        (HOME / f"{job_id}.sh").write_text(script)
    name = options.get("-N", Path(arguments[-1]).name)
    update(
        job_id, Job_Name=name, queue=options.get("-q", "workq"), qtime=time.time(), Resource_List=resources
    )
    if "-h" in arguments:
        update(job_id, job_state="H", substate=20)
    elif gpus > 4:
        comment = f"Can Never Run: Insufficient amount of resource: ngpus (R: {gpus} A: 4 T: 4)"
        update(job_id, job_state="Q", substate=10, etime=time.time(), comment=comment)
    else:
        update(job_id, job_state="Q", substate=10)
        after = options.get("-W", "").split(":")[1:]
        begin = time.mktime(time.strptime(options["-a"], "%Y%m%d%H%M.%S")) if "-a" in options else 0
        command = [sys.executable, "-S", __file__, "run", job_id, str(gpus), str(begin), *after]
        subprocess.Popen(
            command, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    print(job_id)


def run(job_id, gpus, begin, *after):
    while time.time() < float(begin) or any(load(other)["job_state"] != "F" for other in after):
        time.sleep(0.1)
    update(job_id, etime=time.time(), comment="Not Running: Insufficient amount of resource: ngpus")
    with locked("gpus.lock") if int(gpus) else contextlib.nullcontext():
        if not update(
            job_id,
            job_state="R",
            substate=42,
            stime=time.time(),
            run_count=1,
            exec_host=f"{SERVER}/0",
            session_id=os.getpid(),
        ):
            return
        signal.signal(signal.SIGTERM, lambda *_: None)
        environment = {
            "PBS_JOBID": job_id,
            "HOME": str(HOME),
            "PATH": "/usr/bin:/bin",
            "OMP_NUM_THREADS": "1",
        }
        status = subprocess.run(["bash", HOME / f"{job_id}.sh"], cwd=HOME, env=environment).returncode
        deleted = (HOME / f"{job_id}.deleted").exists()
        substate = 91 if deleted else 93 if status else 92
        update(
            job_id,
            job_state="F",
            substate=substate,
            Exit_status=271 if deleted else status,
            obittime=time.time(),
        )


def qdel(*job_ids):
    for job_id in job_ids:
        job = load(job_id)
        if job["job_state"] == "R":
            (HOME / f"{job_id}.deleted").touch()
            os.killpg(job["session_id"], signal.SIGTERM)
        elif not update(job_id, job_state="F", substate=91):
            fail(35, f"qdel: Job has finished {job_id}")


def qstat(*arguments):
    listing = {"timestamp": int(time.time()), "pbs_version": "23.06.06", "pbs_server": SERVER}
    keeps_history, status = not (HOME / "no history").exists(), 0
    for job_id in (word for word in arguments if word[0].isdigit()):
        job = load(job_id)
        if "-x" in arguments and not keeps_history:
            print(f"qstat: PBS is not configured to maintain job history {job_id}", file=sys.stderr)
        elif not job or (job["job_state"] == "F" and not keeps_history):
            print(f"qstat: Unknown Job Id {job_id.split('.')[0]}.{SERVER}", file=sys.stderr)
            status = 153
        else:
            listing.setdefault("Jobs", {})[job_id] = job | {
                key: time.ctime(job[key]) for key in TIMES if key in job
            }
    print(json.dumps(listing, indent=4, separators=(",", ":")), end="")
    sys.exit(status)


def qselect(*arguments):
    for path in HOME.glob("*.json"):
        if load(path.stem).get("Job_Name") == arguments[-1]:
            print(f"{path.stem}.{SERVER}")


{"qsub": qsub, "qstat": qstat, "qselect": qselect, "qdel": qdel, "run": run}[sys.argv[1]](*sys.argv[2:])
