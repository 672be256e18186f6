"""Past each limit of docs/reference/limits.md the answer is a clear refusal, within a cap on memory and CPU time."""

import json
import os
import resource
import struct
import subprocess
import zlib

import pytest
from project import PROGRAMS

MIB = 1 << 20
MEMORY = 768 * MIB
CPU_SECONDS = 20
ANY_PROGRAM = "workload: {command: [sh]}\n"
LOCAL = "scheduler: local\n"
SLURM = "scheduler: slurm\n"
THOUSAND = "{from: 1, to: 1000}"
STEPS = (
    """for i in 1 2 3; do echo '{"event": "step", "samples": 1, "seconds": 1}'; done >>"$TRAWL_EVENTS"\n"""
)


def capped(project, *arguments, status, memory=MEMORY):
    """Runs trawl. The caps hold for every process that it starts."""

    def cap():
        # A sanitizer reserves terabytes, and takes several times as long.
        if b"__asan_init" not in project.program.read_bytes():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    result = subprocess.run(
        [project.program, *arguments],
        cwd=project.folder,
        env=project.environment,
        capture_output=True,
        text=True,
        timeout=300,
        preexec_fn=cap,
    )
    assert result.returncode == status, result.stderr[-2000:]
    return result


def plan(project, sweep, *options, site=LOCAL, status=0):
    project.write("sweep.yaml", ANY_PROGRAM + sweep)
    project.write("site.yaml", site)
    return capped(project, "plan", "sweep.yaml", "--cluster=site.yaml", "--json", *options, status=status)


def refusal(project, sweep, *options, site=LOCAL):
    said = plan(project, sweep, *options, site=site, status=2).stderr
    assert max(map(len, said.splitlines())) < 2000
    return said


def trials(project, sweep, *options):
    return sum(stage["trials"] for stage in json.loads(plan(project, sweep, *options).stdout)["stages"])


def listed(item, count):
    return ",".join(item.replace("#", str(number)) for number in range(count))


def stage(**keys):
    return "stages: [{" + ", ".join(f"{key}: {value}" for key, value in keys.items()) + "}]"


def grid(axes, values=THOUSAND):
    return "{" + listed(f"x#: {values}", axes) + "}"


def doubling(line):
    return "a0: &a0 {x: 1}\n" + "".join(line.format(n=n, m=n - 1) for n in range(1, 30))


# What each stands for, as a function of its size; the largest that is taken; and the refusal of one more.
EDGES = {
    "file": (lambda n: "#" * (n - len(ANY_PROGRAM)), MIB, "above the limit of 1M"),
    "nesting": (
        lambda n: f"params: {{x: {'[' * (n - 1)}{']' * (n - 1)}}}",
        32,
        "deeper than the limit of 32",
    ),
    "values": (lambda n: f"params: {{x: [{listed('1', n - 10)}]}}", 200_000, "limit of 200,000 values"),
    "keys": (lambda n: f"params: {{{listed('x#: 1', n)}}}", 1000, "limit of 1,000 keys"),
    "items": (lambda n: stage(gpus=f"[{listed('cpu', n)}]"), 10_000, "limit of 10,000 items"),
    "stages": (lambda n: f"stages: [{listed('{}', n)}]", 100, "at most 100 stages"),
    "range": (lambda n: stage(sweep=f"{{x: {{from: 1, to: {n}}}}}"), 100_000, "limit of 100,000 values"),
    "settings": (lambda n: stage(sweep=grid(n), search="adaptive"), 64, "at most 64 settings"),
    "swept values": (
        lambda n: stage(sweep=grid(n, "{from: 1, to: 1e5}"), search="random"),
        5,
        "limit of 500,000 values in all",
    ),
    "exclusions": (
        lambda n: stage(sweep="{x: {from: 0, to: 2000}}", exclude=f"[{listed('{x: #}', n)}]"),
        1000,
        "at most 1,000 exclusions",
    ),
    "grid": (
        lambda n: stage(sweep=f"{{x: {THOUSAND}, y: {{from: 1, to: {n}}}}}"),
        1000,
        "1,001,000 configurations, above the limit of 1,000,000 trials",
    ),
    "repeats": (lambda n: stage(repeats=n), 100_000, "from 1 to 100000"),
    "trials": (lambda n: stage(sweep=grid(1), repeats=n), 1000, "1,001,000 trials, above the limit"),
    "draws": (lambda n: stage(sweep=grid(4), search="random", trials=n), 1_000_000, "from 1 to 1000000"),
    "adaptive trials": (lambda n: stage(sweep=grid(4), search="adaptive", trials=n), 2000, "from 1 to 2000"),
}

FAR_PAST = {
    "aliases": (doubling("a{n}: &a{n} [*a{m}, *a{m}]\n"), "with its aliases expanded"),
    "merge keys": (doubling("a{n}: &a{n} {{<<: [*a{m}, *a{m}]}}\n"), "with its aliases expanded"),
    "long aliases": (f"a: &a {'x' * 500_000}\nb: [{listed('*a', 10_000)}]", "4M of text"),
    "an alias of itself": ("a: &a [*a]", "deeper than the limit"),
    "brackets": ("a: " + "[" * 1_000_000, "deeper than the limit"),
    "braces": ("a: " + "{" * 1_000_000, "deeper than the limit"),
    "dashes": ("a:\n" + "- " * 500_000, "deeper than the limit"),
    "values": (f"a: [{listed('1', 500_000)}]", "limit of 200,000 values"),
    "documents": ("---\n" * 250_000, "limit of 200,000 values"),
    "a stray comma": ("---\n, a", "3:1: this is not valid YAML"),
    "a long value": (stage(mode="x" * 1_000_000), "the choices are train"),
    "10^12 points": (stage(sweep=grid(4)), "1,000,000,000,000 configurations, above the limit"),
    "2^64 points": (stage(sweep=grid(64, "[0, 1]")), "1.84e+19 configurations, above the limit"),
    "ranges": (f"s: &s {grid(64, '{from: 1, to: 1e5}')}\nstages: [{listed('{sweep: *s}', 100)}]", "in all"),
    "repeats": (stage(repeats="1e300"), "from 1 to 100000"),
    "long settings": (stage(sweep=grid(2), params=f"{{y: {'y' * 100_000}}}"), "above the limit of 2G"),
    "nearly all excluded": (
        stage(sweep=grid(4), search="random", trials=1e6, exclude=f"[{{x0: {list(range(2, 1001))}}}]"),
        "leaves out nearly all that stage 'stage1' draws",
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_a_sweep_at_a_limit_is_planned_and_one_past_it_is_refused(project, name):
    sweep, most, message = EDGES[name]
    assert trials(project, sweep(most)) > 0
    assert message in refusal(project, sweep(most + 1))


@pytest.mark.parametrize("name", FAR_PAST)
def test_a_sweep_far_past_a_limit_is_refused_without_being_expanded(project, name):
    sweep, message = FAR_PAST[name]
    assert message in refusal(project, sweep)


def test_a_vast_grid_is_sampled_whatever_is_excluded(project):
    for axes in [4, 64]:
        sweep = stage(sweep=grid(axes), search="random", exclude=f"[{{x0: {list(range(2, 1001))}}}]")
        assert trials(project, sweep, "--scripts=scripts") == 20
    sizes = "{nodes: {from: 1, to: 2048}, gpus_per_node: &n {from: 1, to: 256}, ranks_per_node: *n}"
    assert trials(project, stage(sweep=sizes, search="random", exclude="[{gpu: cpu}]")) == 0


def test_an_override_has_the_limits_of_a_file(project):
    assert "deeper than the limit" in refusal(project, "", "--set=params.x=" + "[" * 100_000)
    assert "deeper than the limit" in refusal(project, "", "--set=" + "a." * 50_000 + "a=1")
    assert trials(project, stage(), f"--set=stages.0.sweep.x=[{listed('#', 20_000)}]") == 20_000


def test_a_command_may_name_gigabytes_of_files(project):
    for number in range(1000):
        os.truncate(project.write(f"shards/{number}.tar", ""), MIB)
    assert trials(project, stage(), f"--set=workload.command=[sh, {listed('shards/#.tar', 1000)}]") == 1


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/dev/zero", "it is a pipe or a device"),
        ("./pipe", "it is a pipe or a device"),
        ("./folder", "it is a folder"),
        ("./terabyte", "is above the limit of"),
    ],
)
def test_what_is_not_a_small_file_is_not_read(project, path, message):
    os.mkfifo(project.folder / "pipe")
    (project.folder / "folder").mkdir()
    os.truncate(project.write("terabyte", ""), 1 << 40)
    assert message in capped(project, "plan", path, status=2).stderr
    for key in ["extends", "template"]:
        assert message in refusal(project, "", site=f"{SLURM}{key}: {path}")


def test_site_files_extend_each_other_only_so_far(project):
    project.write("16.yaml", LOCAL)
    for number in range(1, 16):
        project.write(f"{number}.yaml", f"extends: {number + 1}.yaml")
    plan(project, "", site="extends: 2.yaml")
    assert "limit of 16 site files" in refusal(project, "", site="extends: 1.yaml")
    project.write("16.yaml", "extends: 10.yaml")
    assert "16.yaml:1:10: these site files extend each other in a circle" in refusal(
        project, "", site="extends: 10.yaml"
    )


def test_a_template_cannot_grow_without_bound(project):
    site = f"{SLURM}template: job.sh\ndirectives: [{listed('--x#', 100)}]"

    def write(depth, size=0):
        sections = "{{#directives}}" * depth + "{{/directives}}" * depth
        project.write("job.sh", f"#!/bin/bash\n{sections}\nexec {{{{run}}}}\n".ljust(size, "#"))

    write(2, size=64 << 10)
    plan(project, "", "--scripts=scripts", site=site)
    write(2, size=(64 << 10) + 1)
    assert "above the limit of 64K for a job template" in refusal(project, "", site=site)
    write(8)
    assert "a script above the limit of 4M" in refusal(project, "", "--scripts=scripts", site=site)
    write(9)
    assert "job.sh:2:121: sections are nested deeper than the limit of 8" in refusal(project, "", site=site)


def run_script(project, script, status, **keys):
    project.write("trial.sh", script)
    workload = {"command": ["bash", "trial.sh"], "metrics": keys.pop("metrics", None)}
    project.sweep([{}], workload=workload, **keys)
    capped(project, "run", "sweep.yaml", status=status)
    (row,) = project.rows()
    return row


@pytest.mark.parametrize(
    ("script", "keys"),
    [
        ("exec cat /dev/zero", {}),
        (
            "trap '' TERM; yes a line of ordinary length, with no figure in it",
            {"metrics": {"loss": "loss {}"}},
        ),
        ("truncate -s 1T /dev/stdout", {"metrics": {"loss": "loss {}"}}),
        ("exec cat /dev/zero", {"resources": {"ranks_per_node": 2, "cpus": 1}}),
    ],
    ids=["one line", "lines", "at once", "ranks"],
)
def test_a_trial_that_prints_without_end_is_stopped_and_its_log_is_cut(project, script, keys):
    assert "printed more than the limit of 256M" in run_script(project, script, status=1, **keys)["cause"]
    logs = list(project.store.rglob("*.log"))
    assert sum(log.stat().st_size for log in logs) < 300 * MIB
    for log in logs:
        log.unlink()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("cat /dev/zero", "line 1 of $TRAWL_EVENTS is wrong: it is longer than the limit of 1M"),
        ("truncate -s 1T /dev/stdout", "it is longer than the limit of 1M"),
        ("yes | head -c 100M", "line 1 of $TRAWL_EVENTS is wrong: it is not a JSON object"),
        ("yes '{}'", "faster than can be read, past the limit of 256M"),
        ("head -c 1000000 /dev/zero | tr '\\0' '['; echo", "nested deeper than the limit of 32"),
        ("""printf '{"event": "start", "params": {"x": "%070000d"}}\\n'""", "larger than the limit of 64K"),
    ],
)
def test_events_past_a_limit_fail_the_trial(project, script, message):
    assert message in run_script(project, f'{{ {script}; }} >>"$TRAWL_EVENTS"', status=1)["cause"]


def test_a_long_event_is_read_and_metrics_past_the_first_thousand_are_dropped(project):
    row = run_script(
        project,
        f"""{{ printf '{{"event": "metric", "name": "long", "value": 1}}%1048000s\\n'
               seq -f '{{"event": "metric", "name": "m%.0f", "value": 1}}' 1000000; }} >>"$TRAWL_EVENTS"
            {STEPS}""",
        status=0,
    )
    kept = {name for name in row["measurements"] if name == "long" or name[1:].isdigit()}
    assert kept == {"long", *(f"m{number}" for number in range(1, 1000))}


def test_an_export_that_is_endless_or_deep_is_refused(project):
    assert "limit of 256M" in capped(project, "import", "/dev/zero", status=2, memory=2 * MEMORY).stderr
    project.write("deep.json", '[{"params": ' + "[" * 1_000_000)
    assert "nested more than 100 deep" in capped(project, "import", "deep.json", status=2).stderr


def test_the_largest_amount_of_work_is_advised_on(project):
    run_script(project, STEPS, status=0)
    assert json.loads(capped(project, "advise", "--samples=1e18", "--json", status=0).stdout)["request"]
    assert "up to 1e18" in capped(project, "advise", "--samples=1e19", status=2).stderr


def png_header(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(100))) + chunk(b"IEND")


def npy_header(shape):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(text)) + text + bytes(64)


IDX_IMAGES = "train-images-idx3-ubyte"
TERABYTE = 1 << 40
# The kind, a file's name, its start, its length, and the cause.
DATA = {
    "a vast image": ("image_folder", "a/1.png", png_header(60_000), 0, "178956970 in all"),
    "a vast image file": ("image_folder", "a/1.png", png_header(10), TERABYTE, "limit"),
    "a lying shape": ("npy", "x.npy", npy_header((1 << 30, 1 << 20)), 0, "bytes and it holds 64"),
    "an overflowing shape": ("npy", "x.npy", npy_header((1 << 40, 1 << 40)), 0, "damaged shape"),
    "a long header": ("npy", "x.npy", npy_header((1,) * 30_000), 0, "limit of 64 KiB"),
    "a lying idx": ("idx", IDX_IMAGES, struct.pack(">4I", 0x803, 1 << 23, 28, 28), 0, "is truncated"),
    "a vast idx": ("idx", IDX_IMAGES, struct.pack(">4I", 0x803, 1 << 30, 32, 32), TERABYTE + 16, "limit"),
    "a wide idx": ("idx", IDX_IMAGES, struct.pack(">4I", 0x803, 1, 1, 1 << 30), 16 + (1 << 30), "a side"),
    "vast text": ("text", "x.txt", b"words", TERABYTE, "limit"),
}


@pytest.mark.parametrize("name", DATA)
def test_data_past_a_limit_is_refused_from_its_header(project, name):
    kind, file, start, length, message = DATA[name]
    probe = PROGRAMS / "trawl-loader-probe"
    if not probe.exists():
        pytest.skip("the loader is not built")
    path = project.write(f"data/{file}", "")
    path.write_bytes(start)
    os.truncate(path, max(length, len(start)))
    project.program = probe
    dataset = {"kind": kind, "path": str(path if kind == "npy" else project.folder / "data")}
    request = json.dumps({"dataset": dataset, "params": {}})
    assert message in capped(project, "dump", request, os.devnull, status=1).stderr
