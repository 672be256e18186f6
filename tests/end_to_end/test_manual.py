"""The manual says only what is so: its commands, flags and links exist, and its tutorial works."""

import re
import subprocess
import sys

from manual import PAGES, broken_links, code_blocks, help_of, prose, sessions, untrue_lines
from project import PROGRAMS, ROOT


def command_lines(page):
    """What follows each `trawl` that starts a command, up to where the shell or the user's program takes over."""
    texts = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
    for language, block in code_blocks(page):
        for line in block.replace("\\\n", " ").splitlines():
            if language == "sh" or (language in ("", "console") and line.startswith(("trawl ", "$ "))):
                texts.append(line)
    for text in texts:
        for found in re.finditer(r"(?:^|[$(;&|*] ?|^\S*bin/|\w=\S+ )trawl (?=([-a-z].*))", text):
            unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", found[1])
            yield re.split(r" -- | #|(?<=\.sh) | \| |&&|[;)>]", unquoted)[0]


def test_every_command_and_flag_that_is_shown_exists(project):
    flags = help_of(project) | {"--help": set(), "--version": set()}
    shown = [(page.name, line) for page in PAGES for line in command_lines(page)]
    unknown = [
        (page, line)
        for page, line in shown
        if (command := line.split()[0]) not in flags
        or not set(re.findall(r"[ \[](--[a-z][\w-]*|-[a-z]\b)", line)) <= flags[command]
    ]
    assert unknown == []
    assert {line.split()[0] for _, line in shown} >= {name for name in flags if not name.startswith("-")}


def test_every_link_leads_somewhere():
    assert [(page.name, link) for page in PAGES for link in broken_links(page)] == []


def test_every_page_is_in_the_index():
    index = (ROOT / "docs/README.md").read_text()
    pages = [
        page.relative_to(ROOT / "docs") for page in (ROOT / "docs").rglob("*.md") if page.name != "README.md"
    ]
    assert [page for page in pages if f"]({page})" not in index] == []


def test_every_message_that_troubleshooting_quotes_is_in_the_source():
    files = [
        path
        for folder in ("common", "orchestrator", "worker")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".cpp", ".h", ".py")
    ]
    # A long message is written as several strings.
    source = re.sub(
        r'"\s*\n\s*f?"',
        "",
        "".join(path.read_text() for path in [*files, *(ROOT / "templates").glob("*.mustache")]),
    )
    quoted = re.findall(r'^\| "(.+?)"', (ROOT / "docs/guides/troubleshooting.md").read_text(), re.MULTILINE)
    assert len(quoted) > 20 and [message for message in quoted if message not in source] == []


def test_the_tutorial_leads_through_slurm_to_advice_and_a_report(project, slurm):
    # The reader's program, with a clock that makes its figures exact.
    (project.folder / "workload.py").rename(project.folder / "train.py")
    project.shadow("python", f'exec {sys.executable} -S "$@"')
    project.environment["PATH"] = f"{PROGRAMS}:{project.environment['PATH']}"
    project.environment["SLURM_CONF"] = str(slurm.folder / "alpha/slurm.conf")

    def run(script):
        result = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=project.folder,
            env=project.environment,
            text=True,
            capture_output=True,
            timeout=400,
        )
        assert result.returncode == 0, script + result.stdout + result.stderr
        return result.stdout

    def assert_true(block):
        for command, shown in sessions(block):
            printed = run(command)
            assert untrue_lines(shown, printed) == [], printed

    for language, block in code_blocks(ROOT / "docs/guides/tutorial.md"):
        if language == "yaml":
            name = re.match(r"# .*?(\w+\.yaml)", block)[1]
            with (project.folder / name).open("a") as file:
                file.write(block + ("poll_interval: 2s\n" if name == "site.yaml" else ""))
        elif language == "sh":
            run(block)
        elif language == "console":
            assert_true(block)
    # The other guides show what the same sweep prints. Those of a job script are held to test_whole_way.py.
    for page in PAGES:
        for language, block in code_blocks(page):
            if language == "console" and page.name not in ("tutorial.md", "README.md", "job-scripts.md"):
                assert_true(block)

    assert {row["stage"] for row in project.rows()} == {
        "start",
        "data",
        "gpus",
        "tune",
        "model",
        "cpus",
        "confirm",
    }
    assert all(row["job_id"].isdigit() for row in project.rows())
    request = project.json("advise")["request"]
    assert request["gpu"] == "a100l"
    assert "#SBATCH --gres=gpu:a100l:1" in request["directives"]
    assert "a100l" in (project.folder / "report.html").read_text()
    assert len((project.folder / "results.csv").read_text().splitlines()) == 1 + len(project.rows())
