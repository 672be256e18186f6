// Preloaded, it makes MPI leave every rank's floats as they were, as a broken network might.
#include <mpi.h>

extern "C" int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                             MPI_Comm comm) {
  return datatype == MPI_FLOAT ? MPI_SUCCESS : PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}
