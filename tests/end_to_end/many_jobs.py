"""A sweep of many jobs that wait, and what one pass over it asks the scheduler."""


def submit_waiting_jobs(project, site, count):
    stage = {"repeats": count, "measure": {"max_time": "4m"}}
    project.sweep([stage], site | {"controller": "none"}, max_jobs=count)
    project.trawl("submit", "sweep.yaml")
    assert [job["state"] for job in project.jobs()] == ["queued"] * count


def note_questions(project, *programs):
    for program in programs:
        project.shadow(program, f'echo {program} >> "$TMPDIR/questions"; exec "$real" "$@"')


def questions_in_a_pass(project):
    asked = project.scratch / "questions"
    asked.write_text("")
    project.trawl("advance")
    return asked.read_text().split()
