#include "worker/train/ranks/rendezvous.h"

#include <stdexcept>
#include <torch/csrc/distributed/c10d/HashStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "worker/base/first_line.h"

namespace trawl::worker {

c10::intrusive_ptr<c10d::Store> open_rendezvous(const Placement& placement) {
  if (placement.ranks == 1) return c10::make_intrusive<c10d::HashStore>();
  if (placement.master_address.empty() || placement.master_port == 0) {
    throw std::runtime_error("WORLD_SIZE is " + std::to_string(placement.ranks) +
                             ", so MASTER_ADDR and MASTER_PORT must say where rank 0 listens");
  }
  c10d::TCPStoreOptions options;
  options.port = static_cast<std::uint16_t>(placement.master_port);
  // torchrun serves one at that port itself.
  options.isServer = placement.rank == 0 && environment_value("TORCHELASTIC_USE_AGENT_STORE") != "True";
  options.waitWorkers = false;
  options.timeout = kPatienceWithRanks;
  try {
    return c10::make_intrusive<c10d::TCPStore>(placement.master_address, options);
  } catch (const std::exception& error) {
    throw std::runtime_error("the ranks cannot meet at " + placement.master_address + ":" +
                             std::to_string(placement.master_port) + ": " + first_line_of(error));
  }
}

}  // namespace trawl::worker
