"""A trial changes none of the user's files, whatever it is written in, and still reads its own changes back."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import file_operations
import pytest
from protected import HERE, compile_tool, lacking, printed, run_script, state_of, write_script


@pytest.fixture(scope="module")
def without(tmp_path_factory):
    return compile_tool("without", tmp_path_factory.mktemp("tools"))


def cause(project):
    return project.rows()[0]["cause"]


@pytest.mark.parametrize("preloaded", [True, False], ids=["as usual", "as a static program"])
def test_random_file_operations_behave_as_on_a_real_disk(project, preloaded):
    for seed in range(12):
        file_operations.populate(project.folder / f"disk/{seed}")
    command = [sys.executable, "-S", str(HERE / "file_operations.py"), "50"]
    # The C library then comes before trawl's, so that each call stops at the tracer.
    loader = "" if preloaded else "LD_PRELOAD=libc.so.6"
    protected = run_script(project, f"cd disk; {loader} {' '.join(command)}")
    real = subprocess.run(command, cwd=project.folder / "disk", check=True, text=True, capture_output=True)
    assert len(protected) == 600
    for ours, theirs in zip(protected, real.stdout.splitlines(), strict=True):
        assert ours == theirs


def test_shell_commands_work_on_copies(project):
    project.write("saved/epoch_9.pt", "three days\n")
    script = """
    rm -f saved/epoch_*.pt
    echo new >saved/epoch_1.pt
    sed -i s/new/newer/ saved/epoch_1.pt
    mkdir -p runs/today && cp -a saved runs/today && mv saved old
    cd runs/today && tar cf all.tar saved && rm -r saved && tar xf all.tar
    cat saved/* ../../old/*; ls ../..; basename "$(/bin/pwd)"
    printf '#!/bin/sh\\necho "$0"' >made.sh && chmod +x made.sh && ./made.sh
    git init -q && git add . && git ls-files made.sh
    """
    listing = ["job.sh", "old", "runs", "sweep.yaml", "workload.py"]
    assert run_script(project, script) == ["newer", "newer", *listing, "today", "./made.sh", "made.sh"]


def test_no_trial_sees_the_changes_of_another(project):
    stages = [{"repeats": 2}]
    assert run_script(project, "echo trial >>log; cat log", stages=stages) == ["trial"]
    assert printed(project, "a2") == ["trial"]


def test_no_write_escapes_through_a_link(project):
    outside = project.folder.parent / "outside"
    outside.mkdir()
    (outside / "model").write_text("the user's")
    (project.folder / "checkpoints").symlink_to(outside)
    (project.folder / "latest").symlink_to("checkpoints/model")
    script = """
    own=$TRAWL_TRIAL_DIR
    ln -s "$PWD/latest" "$own/soft"; ln checkpoints/model "$own/hard"; ln checkpoints/model hard
    for name in latest checkpoints/model "$own/soft" "$own/hard" hard /proc/self/cwd/latest; do
      echo "${name##*/}" >"$name"; cat "$name"
    done
    cat ../outside/model
    """
    before = state_of(outside)
    assert run_script(project, script) == ["latest", "model", "soft", "hard", "hard", "latest", "latest"]
    assert state_of(outside) == before


def test_what_the_sweep_lists_is_really_written_even_below_a_new_folder(project):
    script = """
    mkdir -p data/prepared data/other; echo kept | tee data/prepared/a data/other/a "$TRAWL_TRIAL_DIR/a"
    echo moved >draft; mv draft data/prepared/b
    """
    write_script(project, script, writable=["data/prepared"])
    project.trawl("run", "sweep.yaml")
    assert {path.name: path.read_text() for path in project.folder.glob("data/*/*")} == {
        "a": "kept\n",
        "b": "moved\n",
    }
    assert [path.read_text() for path in project.store.glob("**/trials/*/a")] == ["kept\n"]


def test_a_writable_folder_is_not_moved_to_where_it_would_be_thrown_away(project):
    project.write("downloads/data.tar", "all of it")
    script = "mv downloads backup; mkdir downloads; echo new >downloads/data.tar; cat backup/* downloads/*"
    assert run_script(project, script, writable=["downloads"]) == ["all of itnew"]


def test_what_is_moved_into_a_writable_folder_arrives_whole(project):
    project.write("old", "the user's\n")
    (project.folder / "kept").mkdir()
    script = "mkdir new; mv old new; mv new kept; exec 3>draft; mv draft kept/late; echo late >&3"
    write_script(project, script, writable=["kept"])
    project.trawl("run", "sweep.yaml")
    texts = [(project.folder / name).read_text() for name in ("old", "kept/new/old", "kept/late")]
    assert texts == ["the user's\n", "the user's\n", "late\n"]


def test_new_modules_links_with_slashes_and_attributes_work(project):
    project.write("real/data", "")
    project.write("tool", '#!/bin/sh\necho "$@"')
    project.write("mpirun.sh", '#!/bin/sh\necho "$@"').chmod(0o755)
    (project.folder / "link").symlink_to("real")
    script = f"""
    {sys.executable} -c "
    import importlib.util, os
    assert not importlib.util.find_spec('made')
    open('made.py', 'w').write('print(1)')
    import made
    os.makedirs('link/', exist_ok=True)"
    ln -s real mine; find mine/ -type f
    ./mpirun.sh two; chmod -R g+w .; chmod +x tool; ./tool three
    chattr +d real/data || true
    """
    assert run_script(project, script) == ["1", "mine/data", "two", "three"]
    attributes = subprocess.run(["lsattr", project.folder / "real/data"], capture_output=True, text=True)
    assert "d" not in attributes.stdout.partition(" ")[0]


def test_a_librarys_cache_gains_files_but_keeps_those_that_it_has(project):
    cache = project.folder.parent / "cache"
    (cache / "torch").mkdir(parents=True)
    (cache / "torch/weights").write_text("the user's")
    (cache / "torch/blob.incomplete").write_text("first\n")
    project.environment |= {"XDG_CACHE_HOME": str(cache), "TRITON_CACHE_DIR": str(project.folder.parent)}
    script = """
    cd "$XDG_CACHE_HOME"; mkdir -p torch/hub my_model
    echo new >torch/hub/draft; mv torch/hub/draft torch/hub/download; echo more >>torch/hub/download
    echo trial | tee torch/weights my_model/checkpoint
    echo rest >>torch/blob.incomplete; set -o noclobber; : >torch/lock
    """
    run_script(project, script)
    files = {str(path.relative_to(cache)): path.read_text() for path in cache.rglob("*") if path.is_file()}
    assert files == {
        "torch/weights": "the user's",
        "torch/blob.incomplete": "first\nrest\n",
        "torch/hub/download": "new\nmore\n",
    }


def test_a_huge_file_may_be_renamed_and_an_update_is_refused_with_the_remedy(project):
    data = project.folder.parent / "data.mdb"
    with data.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, 1100 << 20)
    run_script(project, "mv ../data.mdb ../kept.mdb; stat -c %s ../kept.mdb; exec 3<>../kept.mdb", status=1)
    assert printed(project)[0] == str(1100 << 20)
    assert "kept.mdb" in cause(project) and "workload.reporter.writable" in cause(project)
    data.unlink()


NATIVE_WRITERS = """
import io, os, sqlite3, numpy, pyarrow, pyarrow.parquet, safetensors.torch, torch
os.makedirs("out/new", exist_ok=True)
pyarrow.parquet.write_table(pyarrow.table({"v": [7]}), "out/table")
safetensors.torch.save_file({"v": torch.full((1,), 7)}, "out/tensors")
torch.save(7, "out/new/checkpoint")
torch.from_file("out/mapped", shared=True, size=1).fill_(7)
with sqlite3.connect("file:out/study", uri=True) as study:
    study.execute("create table t as select 7")
print("read", pyarrow.parquet.read_table("out/table")["v"][0], safetensors.torch.load_file("out/tensors")["v"].item(),
      torch.load("out/new/checkpoint", mmap=True), int(numpy.fromfile("out/mapped", "f4")[0]),
      sqlite3.connect("out/study").execute("select * from t").fetchone()[0])
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters())
for batch in torch.utils.data.DataLoader(torch.ones(80, 3), batch_size=4, num_workers=2):
    model(batch).sum().backward()
    optimizer.step()
"""


@pytest.mark.usefixtures("pytorch")
@pytest.mark.parametrize(
    "launch", ["export PYTHONPATH=.; python train.py", 'env -i "$(command -v python)" -I train.py']
)
def test_native_writers_are_diverted_and_the_reporter_outlasts_its_launcher(project, launch):
    for name in ("table", "tensors", "mapped", "study"):
        project.write(f"out/{name}", "")
    project.write("train.py", NATIVE_WRITERS)
    assert "read 7 7 7 7 7" in run_script(project, launch + "; exit")
    assert project.rows()[0]["params"]["batch_size"] == 4


@pytest.mark.parametrize(
    "line", ["sbatch job.sh", "./tools/qsub job.sh", "./tools/alias", "scontrol requeue 7", "srun true"]
)
def test_a_trial_cannot_submit_or_change_jobs(project, line):
    for name in ("sbatch", "qsub", "scontrol", "srun"):
        project.write(f"tools/{name}", "#!/bin/sh\necho submitted").chmod(0o755)
    (project.folder / "tools/alias").symlink_to("sbatch")
    assert "submitted" not in run_script(project, f"PATH=$PWD/tools:$PATH; {line}", status=1)
    assert "a trial may not submit or change jobs" in cause(project)


@pytest.mark.parametrize(
    ("end", "said"),
    [("os.kill(os.getpid(), 9)", "killed by signal 9"), ("1 / 0", "ZeroDivisionError")],
)
def test_a_script_cannot_hide_that_its_training_died(project, end, said):
    step = '{"event": "step", "samples": 1, "seconds": 1}'
    program = f"import os\nprint(*[{step!r}] * 5, sep='\\n', file=open(os.environ['TRAWL_EVENTS'], 'a'), flush=True)\n"
    project.write("train.py", program + end)
    run_script(project, f"{sys.executable} train.py || true; echo Finished", status=1)
    assert project.states() == ["failed"] and said in cause(project)


def test_nor_when_it_only_prints_its_rate(project):
    program = "import os\nsum(range(10**7))\nprint('5 examples/sec\\n' * 50)\nos.kill(os.getpid(), 9)"
    project.write("train.py", program)
    command = ["bash", "-c", f"{sys.executable} train.py; echo Finished"]
    project.sweep([{}], workload={"command": command, "metrics": {"samples_per_s": "{} examples/sec"}})
    project.trawl("run", "sweep.yaml", status=1)
    assert "killed by signal 9" in cause(project)


def test_nor_when_it_crashes_before_its_first_step(project):
    run_script(project, f"{sys.executable} -c 'sum(range(10**7)); 1 / 0' || echo Finished; exit", status=1)
    assert "ZeroDivisionError" in cause(project)


def test_a_helper_that_fails_does_not_fail_a_trial_that_prints_its_rate(project):
    script = f"{sys.executable} -c 'sum(range(10**7)); exit(3)' || echo 5 examples/sec"
    workload = {"command": ["bash", "-c", script], "metrics": {"samples_per_s": "{} examples/sec"}}
    project.sweep([{}], workload=workload)
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done"]


def test_a_helper_that_fails_does_not_fail_the_trial(project):
    run_script(project, f"{sys.executable} -c 'sum(range(10**7)); 1 / 0' || true")


@pytest.mark.parametrize(("call", "is_slowed"), [("listdir", True), ("stat", False)])
def test_a_result_says_if_protection_slowed_it(project, call, is_slowed):
    program = f"""
import os, time
events = open(os.environ["TRAWL_EVENTS"], "a", buffering=1)
for _ in range(30):
    end = time.process_time() + 0.03
    while time.process_time() < end:
        os.{call}("/usr")
    print('{{"event": "step", "samples": 1, "seconds": 0.1}}', file=events)
"""
    project.write("train.py", program)
    run_script(project, f"exec {sys.executable} train.py")
    assert ("slowed_by_protection" in project.rows()[0]["flags"]) == is_slowed


def test_ranks_under_mpiexec_are_protected_and_share_their_changes(project):
    project.write("model", "the user's")
    rank = "echo $PMI_RANK >>model"
    said = run_script(project, f"mpiexec -genv A ls -n 2 sh -c '{rank}' : -n 1 sh -c '{rank}'; wc -l <model")
    assert said == ["3"]


def test_a_container_is_protected_and_shares_the_trials_changes_under_its_own_names(project):
    bubblewrap = shutil.which("bwrap") or pytest.skip("bubblewrap is not installed")
    project.write("model", "the user's")
    system = " ".join(f"--ro-bind-try /{name} /{name}" for name in ("usr", "bin", "lib", "lib64"))
    script = f"""
    echo staged >staged
    {bubblewrap} --unshare-user --unshare-pid {system} --proc /proc --dev /dev --bind "$TMPDIR" "$TMPDIR" \\
      --bind . /work --chdir /work sh -c 'echo inside >model; cat staged; rm workload.py; ls'
    cat model
    """
    assert run_script(project, script) == ["staged", "job.sh", "model", "staged", "sweep.yaml", "inside"]


def test_a_trial_may_serve_itself_a_file_system_as_apptainer_does(project):
    if not shutil.which("bindfs") or not os.access("/dev/fuse", os.W_OK):
        pytest.skip("this needs bindfs, and the use of FUSE")
    project.write("image/model", "the user's\n")
    (project.folder / "mounted").mkdir()
    # Without trawl's library, the daemon stops at the tracer while the tracer waits for its answer.
    inside = "LD_PRELOAD=libc.so.6 bindfs image mounted; echo trial >>mounted/model; cat mounted/model"
    assert run_script(project, f"unshare -rm sh -c '{inside}'") == ["the user's", "trial"]


def test_with_landlock_alone_a_write_is_refused_with_its_path_and_the_remedy(project, without):
    site = {"scheduler": "local", "setup": [lacking(without, "ptrace")]}
    project.write("saved/last.pt", "three days")
    run_script(project, 'echo fine >"$(mktemp)"; echo new >saved/last.pt', status=1, site=site)
    assert "saved/last.pt" in cause(project) and "workload.reporter.writable" in cause(project)
    write_script(project, "echo new >saved/last.pt", site, writable=["saved"])
    project.trawl("run", "sweep.yaml")
    assert Path(project.folder, "saved/last.pt").read_text() == "new\n"


def test_with_landlock_alone_no_job_is_submitted(project, without):
    project.shadow("sbatch", "echo submitted")
    site = {"scheduler": "local", "setup": [lacking(without, "ptrace")]}
    assert "submitted" not in run_script(project, "$(command -v sbatch) job.sh", status=1, site=site)


def test_with_no_protection_on_the_node_a_trial_runs_only_at_the_users_word(project, without):
    site = {"scheduler": "local", "setup": [lacking(without, "ptrace", "landlock")]}
    assert "ran" not in run_script(project, "echo ran | tee model", status=1, site=site)
    assert "neither ptrace nor Landlock" in cause(project) and "protect: false" in cause(project)
    write_script(project, "echo ran >model", site, protect=False)
    project.trawl("run", "sweep.yaml")
    assert (project.folder / "model").read_text() == "ran\n"
