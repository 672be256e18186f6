"""Generated from common/protocol.h by tests/common/python_tables_test.cpp. Change it there."""

MODES = [
    "train",
    "infer",
    "synthetic",
    "noop",
    "allreduce",
]

RANK_VARIABLES = [
    "HOROVOD_RANK",
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "SLURM_PROCID",
]

ALLOCATION_FAILED = [
    "out of memory",
    "Out of memory",
    "can't allocate memory",
    "Cannot allocate memory",
    "not enough memory",
    "ALLOC_FAILED",
    "ALLOCATION_FAILED",
    "MemoryError",
    "std::bad_alloc",
    "RESOURCE_EXHAUSTED",
    "ResourceExhausted",
]
