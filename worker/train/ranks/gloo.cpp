#include <sstream>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "worker/train/ranks/backends.h"
#include "worker/train/ranks/host_communicator.h"
#include "worker/train/ranks/rendezvous.h"

namespace trawl::worker {

std::unique_ptr<Communicator> join_by_gloo(const Placement& placement) {
  using Group = c10d::ProcessGroupGloo;
  const auto options = Group::Options::create(kPatienceWithRanks);
  // Sums come one at a time.
  options->threads = 1;
  // As in PyTorch, where it is the Python side that reads this.
  std::istringstream interfaces(environment_value("GLOO_SOCKET_IFNAME"));
  for (std::string name; std::getline(interfaces, name, ',');) {
    options->devices.push_back(Group::createDeviceForInterface(name));
  }
  if (options->devices.empty()) options->devices.push_back(Group::createDefaultDevice());

  const auto group =
      c10::make_intrusive<Group>(open_rendezvous(placement), placement.rank, placement.ranks, options);
  return make_host_communicator([group](const at::Tensor& tensor) {
    std::vector<at::Tensor> tensors = {tensor};
    group->allreduce(tensors)->wait();
  });
}

}  // namespace trawl::worker
