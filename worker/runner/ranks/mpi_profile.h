// Reads the files that IBM's mpitrace writes at MPI_Finalize.
#pragma once

#include "common/os/files.h"
#include "worker/runner/ranks/communication.h"

namespace trawl::runner {

// The text of that rank's file. Throws Failure, with what completes "the file ...".
Communication parse_mpi_profile(std::string_view text, int rank, int ranks);

// One for each rank. Throws Failure unless all are whole and of one run, since a sum over some would mislead.
std::vector<Communication> read_mpi_profiles(const fs::path& folder, int ranks);

}  // namespace trawl::runner
