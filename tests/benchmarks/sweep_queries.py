"""What one pass asks a real Slurm, with one job in the queue and with many."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "end_to_end"))

from many_jobs import note_questions, questions_in_a_pass, submit_waiting_jobs
from project import Project


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", type=Path, help="the path of trawl")
    parser.add_argument("site", type=Path, help="a site file, such as beta.yaml of deploy/test-cluster")
    parser.add_argument("--jobs", type=int, default=1000)
    options = parser.parse_args()
    site = {"extends": str(options.site.absolute()), "directives": ["--begin=now+1day"]}
    answers = []
    for count in (1, options.jobs):
        with tempfile.TemporaryDirectory(prefix="trawl-queries-") as scratch:
            project = Project(Path(scratch, "project"))
            project.program = options.trawl.absolute()
            try:
                note_questions(project, "squeue", "sacct", "scontrol", "sinfo", "sbatch")
                submit_waiting_jobs(project, site, count)
                start = time.monotonic()
                answers.append(questions_in_a_pass(project))
                print(f"{count} jobs: {answers[-1]} in {time.monotonic() - start:.2f} s", flush=True)
            finally:
                project.clean_up()
    return 0 if answers[0] == answers[1] != [] else 1


if __name__ == "__main__":
    sys.exit(main())
