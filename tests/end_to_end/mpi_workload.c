// Adds up vectors of two sizes over MPI, until the runner says to stop.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static double small[128], large[8192];
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char path[4096];
  snprintf(path, sizeof path, rank == 0 ? "%s" : "%s.%d", getenv("TRAWL_EVENTS"), rank);
  FILE* events = fopen(path, "a");
  for (int step = 0, last = 1000000; step < last; ++step) {
    MPI_Allreduce(MPI_IN_PLACE, small, 128, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, large, 8192, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    fputs("{\"event\": \"step\", \"samples\": 10, \"seconds\": 0.1}\n", events);
    fflush(events);
    usleep(10000);
    FILE* stop = rank == 0 ? fopen(getenv("TRAWL_STOP"), "r") : NULL;
    if (stop != NULL && (fscanf(stop, "%d", &last) != 1 || fclose(stop) != 0)) return 1;
    MPI_Bcast(&last, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
