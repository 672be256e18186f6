"""TRAWL_TEST_MPITRACE may name a libmpitrace.so that was built for the mpicc on the PATH."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from project import PROGRAMS, ROOT
from ranks import rows_by, run_ranks, runs_of, view


def test_whole_profiles_fill_the_tables_and_others_give_a_message(project):
    for name in ["whole", "cut", "foreign"]:
        shutil.copytree(ROOT / "tests/samples/mpitrace", project.folder / name)
    text = (project.folder / "cut/mpi_profile.7.1").read_text()
    project.write("cut/mpi_profile.7.1", text[: text.rindex("65536") + 3])
    project.write("foreign/mpi_profile.7.0", "Flat profile:\n")
    # Any library will do, since the ranks copy what mpitrace once wrote.
    library = shutil.copy(PROGRAMS / "libfake_nvidia.so", project.folder)
    run_ranks(project, [{"sweep": {"profiles": ["whole", "cut", "foreign"]}}], workload={"mpitrace": library})
    rows = rows_by(project, "profiles")
    assert view(project, "ranks", "mpi_s, mpi_elapsed_s", rows["whole"]) == [(5.853, 7.675), (6.469, 7.679)]
    assert view(
        project,
        "collectives",
        "source, name, message_bytes, calls, bytes, seconds",
        rows["whole"],
        "rank, bytes",
    )[4:] == [
        ("mpitrace", "MPI_Comm_rank", 0, 1, 0, 0),
        ("mpitrace", "MPI_Bcast", 4, 64, 256, 1.243),
        ("mpitrace", "MPI_Allreduce", 1024, 64, 65536, 1.693),
        ("mpitrace", "MPI_Allreduce", 65536, 64, 4194304, 3.534),
    ]
    assert "mpitrace.so" in runs_of(project, rows["whole"])[1]["environment"]["LD_PRELOAD"]
    for name, message in [
        ("cut", "mpi_profile.7.1 is cut off"),
        ("foreign", "mpi_profile.7.0 was not written by mpitrace"),
    ]:
        row = rows[name]
        assert (row["state"], "bad_mpi_profile" in row["flags"]) == ("done", True)
        assert message in row["cause"] and message in project.trawl("logs", row["trial_id"]).stdout
        assert not view(project, "collectives", "*", row)


def test_ranks_stop_cleanly_so_that_the_real_mpitrace_writes_each_trials_files(project):
    library = os.environ.get("TRAWL_TEST_MPITRACE") or pytest.skip("TRAWL_TEST_MPITRACE is not set")
    subprocess.run(
        ["mpicc", "-o", project.folder / "program", Path(__file__).with_name("mpi_workload.c")], check=True
    )
    run_ranks(
        project,
        [{"repeats": 2}],
        workload={"command": ["./program"], "launcher": "mpiexec", "mpitrace": library},
    )
    for row in project.rows():
        steps = view(project, "ranks", "rank, steps", row)
        reduced = view(project, "collectives", "name, rank, message_bytes, calls", row, "name, rank, bytes")[
            :4
        ]
        assert reduced == [
            ("MPI_Allreduce", rank, size, count) for rank, count in steps for size in [1024, 65536]
        ]
        assert len(list(project.store.rglob(f"{row['trial_id']}/mpi_profile.*"))) == 2
