"""Programs with several ranks, under the real torch.distributed, Horovod and MPI."""

import textwrap

import pytest
from harness import PRELUDE, python_with

# The ranks are numbered only by the call that joins them; no variable is set.
DDP = """
import torch.distributed as distributed
def join(rank, ranks=2):
    store = os.path.join(os.environ["TRAWL_TRIAL_DIR"], "store")
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    shared = torch.nn.parallel.DistributedDataParallel(model)
    def step(inputs):
        shared(inputs).sum().backward()
        optimizer.step()
    return step
def shard(count=400):
    data = TensorDataset(torch.arange(count * 1.0)[:, None].expand(count, 3))
    return DataLoader(data, 4, sampler=torch.utils.data.DistributedSampler(data, shuffle=False))
def fork(work, ranks=2):
    torch.multiprocessing.start_processes(work, nprocs=ranks, start_method="fork")
"""

# As over NFS. It is looked for at every step, so that the steps at which it is seen are exact.
STOP_IS_HIDDEN = """
import trawl.timing.meter
trawl.timing.meter._FLUSH_SECONDS = 0
access, hidden = os.access, True
os.access = lambda path, *rest: not (hidden and path == os.environ["TRAWL_STOP"]) and access(path, *rest)
"""


def ddp(sweep, program, **options):
    return sweep.torch(DDP + textwrap.dedent(program), **options)


@pytest.mark.parametrize("seen_at", [(2, 2, 2), (2, 2, 20), (20, 2, 2), (12, 20, 15)])
def test_ranks_stop_together_however_late_each_sees_the_stop(sweep, seen_at):
    program = f"""
    def work(rank):
        global hidden
        step = join(rank, 3)
        for number, (inputs,) in enumerate(shard(40000), 1):
            hidden = number < {seen_at}[rank]
            step(inputs)
    fork(work, 3)
    """
    first, *others = ddp(sweep, STOP_IS_HIDDEN + textwrap.dedent(program), stop=9).samples_by_rank(3)
    assert others == [first, first]
    named_or_seen = max(9, *seen_at)
    assert named_or_seen <= len(first) <= named_or_seen + 2 * (named_or_seen > 9)


def test_ranks_with_folders_of_their_own_agree_through_the_shared_one(sweep):
    rank = """
    import itertools, os, sys, trawl, trawl.timing.meter
    trawl.timing.meter._FLUSH_SECONDS = 0
    for number in itertools.count(1):
        if number == int(sys.argv[1]):
            os.system("echo 9 > $TRAWL_STOP")
        os.write(0, b".")
        assert os.read(0, 1), "the other rank has left"
        trawl.step(1)
    """
    sweep.write("rank.py", rank)
    launcher = """
    import os, socket, subprocess, sys
    ranks = []
    for rank, link in enumerate(socket.socketpair()):
        own = os.path.join(os.environ["TRAWL_TRIAL_DIR"], str(rank))
        os.mkdir(own)
        env = dict(os.environ, RANK=str(rank), TRAWL_EVENTS=f"{own}/events", TRAWL_STOP=f"{own}/stop")
        ranks.append(subprocess.Popen([sys.executable, "rank.py", ["2", "20"][rank]], stdin=link, env=env))
        link.close()
    sys.exit(any([rank.wait() for rank in ranks]))
    """
    shared = sweep.folder / "shared"
    shared.mkdir()
    trial = sweep.python(launcher, env={"TRAWL_SHARED_DIR": shared})
    assert trial.status == 0, trial.output
    first, second = (path.read_text().count('"step"') for path in trial.folder.glob("own/*/events*"))
    assert first == second and first in (20, 21)


def test_knobs_keep_the_shards_apart_and_a_forked_rank_reports_its_last_steps(sweep):
    program = """
    def work(rank):
        step = join(rank)
        for (inputs,) in shard(28):
            os.write(1, f"rank{rank} {inputs[:, 0].int().tolist()}\\n".encode())
            step(inputs)
    fork(work)
    """
    trial = ddp(sweep, program, knobs={"batch_size": 6, "num_workers": 1})
    assert trial.samples_by_rank() == [[6, 6, 2]] * 2
    assert trial.said("rank0") == ["[0, 2, 4, 6, 8, 10]", "[12, 14, 16, 18, 20, 22]", "[24, 26]"]
    assert trial.said("rank1") == ["[1, 3, 5, 7, 9, 11]", "[13, 15, 17, 19, 21, 23]", "[25, 27]"]
    assert (trial.start["epoch_samples"], trial.start["params"]["num_workers"]) == (14, 1)


def test_synthetic_keeps_ranks_in_step_past_an_epoch(sweep):
    program = """
    def work(rank):
        step, loader = join(rank), shard(24)
        while True:
            for (inputs,) in loader:
                step(inputs)
    fork(work)
    """
    assert ddp(sweep, program, mode="synthetic", stop=8).samples_by_rank() == [[4] * 8] * 2


def test_noop_does_not_part_ranks_of_which_only_one_would_find_a_note(sweep):
    program = """
    def work(rank):
        step = join(rank)
        for (inputs,) in DataLoader(rows(400 + rank * int(os.environ["MORE"])), 4):
            step(inputs)
    fork(work)
    """
    for more in (0, 4):
        first, second = ddp(sweep, program, mode="noop", stop=5, env={"MORE": more}).samples_by_rank()
        assert first == [4] * 5 and set(second) == {4}


def test_a_rank_that_has_ended_by_itself_is_not_waited_for(sweep):
    program = """
    import itertools, multiprocessing, trawl
    def work(rank, steps):
        os.environ["RANK"] = str(rank)
        for _ in steps:
            trawl.step(1)
    for arguments in [(1, range(2)), (0, itertools.count())]:
        child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
        child.start()
        child.join()
    """
    assert sweep.torch(program, stop=5).samples_by_rank() == [[1] * 5, [1] * 2]


@pytest.mark.parametrize("handler", ["ValueError", "BaseException"])
def test_the_process_group_is_destroyed_even_if_the_exit_is_swallowed(sweep, handler):
    program = f"""
    def work(rank):
        step, destroy = join(rank), distributed.destroy_process_group
        distributed.destroy_process_group = lambda: (destroy(), os.write(1, b"destroyed %d\\n" % rank))
        for (inputs,) in shard():
            try:
                step(inputs)
            except {handler}:
                pass
    fork(work)
    """
    trial = ddp(sweep, program, stop=6)
    assert (trial.samples_by_rank(), sorted(trial.said("destroyed"))) == ([[4] * 6] * 2, ["0", "1"])


def test_a_script_that_spawns_its_ranks_ends_with_them(sweep):
    program = """
    def work(rank):
        step = join(rank)
        for (inputs,) in shard():
            step(inputs)
    if __name__ == "__main__":
        torch.multiprocessing.spawn(work, nprocs=2)
        print("evaluating the result")
    """
    # Under a launcher, every rank inherits the script's own number.
    trial = ddp(sweep, program, stop=6, env={"RANK": 0, "SLURM_PROCID": 0})
    assert (trial.samples_by_rank(), trial.said("evaluating")) == ([[4] * 6] * 2, [])


def test_each_rank_writes_its_own_profile_and_the_script_ends_with_them(sweep):
    program = """
    def work(rank):
        step = join(rank)
        for (inputs,) in shard():
            step(inputs)
    fork(work)
    print("evaluating the result")
    """
    trial = ddp(sweep, program, profile={"tool": "cprofile"})
    assert (trial.samples_by_rank(), trial.said("evaluating")) == ([[4] * (1 + 5 + 2 + 5)] * 2, [])
    profiles = sorted(path.name for path in (trial.folder / "own").glob("*.prof"))
    assert profiles == ["profile-rank1.prof", "profile.prof"]


def test_a_launcher_on_another_node_does_not_say_that_there_were_no_steps(sweep):
    program = """
    import subprocess, sys
    subprocess.run([sys.executable, "-c", "import trawl; trawl.step(1)"], env={**os.environ, "RANK": "2"})
    """
    trial = sweep.torch(program)
    assert (trial.status, trial.events(), len(trial.events("step", rank=2))) == (0, [], 1)


@pytest.mark.parametrize(
    "variable",
    ["RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID"],
)
def test_the_launchers_number_beats_that_of_the_job_script(sweep, variable):
    trial = sweep.python("import trawl; trawl.step(1)", env={variable: 3, "SLURM_PROCID": 0})
    assert (trial.events(), len(trial.events("step", rank=3))) == ([], 1)


def test_a_copy_that_trains_alone_says_so(sweep):
    trial = sweep.torch("for (inputs,) in DataLoader(rows(8), 4): train(inputs)", env={"WORLD_SIZE": 2})
    assert trial.start["provenance"]["ranks_joined"] == 1


HOROVOD = """
import mpi4py
mpi4py.rc.initialize = False
import horovod.torch as hvd
hvd.init()
optimizer = hvd.DistributedOptimizer(optimizer, model.named_parameters())
rank = hvd.rank()
"""
MPI4PY = """
from mpi4py import MPI
rank = MPI.COMM_WORLD.Get_rank()
model.weight.register_hook(MPI.COMM_WORLD.allreduce)
"""
# MPI_Finalize begins by deleting the attributes of COMM_SELF.
SAY_WHEN_FINALIZED = """
from mpi4py import MPI
MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: os.write(1, b"finalized %d\\n" % rank)), 0)
"""


@pytest.mark.parametrize("handler", ["ValueError", "BaseException"])
@pytest.mark.parametrize("library", [HOROVOD, MPI4PY], ids=["horovod", "mpi4py"])
def test_mpi_ranks_stop_together_and_finalize(sweep, library, handler):
    python = python_with("horovod")
    loop = f"""
    for number, (inputs,) in enumerate(DataLoader(rows(40000), 4), 1):
        hidden = number < 20 * rank
        try:
            train(inputs)
        except {handler}:
            pass
    """
    program = PRELUDE + STOP_IS_HIDDEN + library + SAY_WHEN_FINALIZED + textwrap.dedent(loop)
    trial = sweep.run(
        [python.with_name("mpiexec"), "-n", "2", python, sweep.write("train.py", program)], stop=9
    )
    first, second = trial.samples_by_rank()
    assert first == second and 20 <= len(first) <= 22
    assert sorted(trial.said("finalized")) == ["0", "1"]
