#include "worker/train/ranks/communicator.h"

#include <map>

#include "worker/train/ranks/backends.h"

namespace trawl::worker {
namespace {

using JoinByBackend = std::unique_ptr<Communicator> (*)(const Placement&);

std::map<std::string_view, JoinByBackend> ways_to_join() {
  std::map<std::string_view, JoinByBackend> ways;
#ifdef TRAWL_HAVE_GLOO
  ways[builtin::kGloo] = join_by_gloo;
#endif
#ifdef TRAWL_HAVE_MPI
  ways[builtin::kMpi] = join_by_mpi;
#endif
#ifdef TRAWL_HAVE_NCCL
  ways[builtin::kNccl] = join_by_nccl;
#endif
  return ways;
}

}  // namespace

std::vector<std::string_view> built_backends() {
  std::vector<std::string_view> names;
  for (const auto& way : ways_to_join()) names.push_back(way.first);
  return names;
}

Membership join_ranks(std::string_view backend, const Placement& placement) {
  return Membership(ways_to_join().at(backend)(placement).release());
}

}  // namespace trawl::worker
