// The ranks of a trial, each under an agent on its node.
#pragma once

#include "worker/runner/process/trial_processes.h"
#include "worker/runner/ranks/agent_pool.h"

namespace trawl::runner {

class RankProcesses : public TrialProcesses {
 public:
  // Throws Failure.
  RankProcesses(const TrialSetting& setting, const fs::path& shared_folder);

  bool wait_for(double seconds) override;
  bool pass_events(JobEvents& events) override;
  void ask_to_stop(std::int64_t step) override { agents_->send_to_all("stop", step); }
  void note_new_epoch() override { agents_->send_to_all("new_epoch", true); }
  std::optional<TrialError> check_memory() override { return lack_of_memory_; }
  void terminate(double grace) override;
  const std::vector<Exit>& exits() const override { return exits_; }
  std::vector<Usage> dismiss(const Window& measured) override;
  std::string node_of(int rank) const override { return nodes_.contains(rank) ? nodes_.at(rank) : ""; }

 private:
  void listen(double seconds);
  void give_orders();
  RankOrder order_for(int rank, const Launch& launch) const;
  bool have_all_ended() const { return std::ssize(exits_) == ranks_; }

  const TrialSetting& setting_;
  const int ranks_;
  // For each node.
  std::vector<Launch> launches_;
  const std::string node_folder_ = "trawl-" + random_name(16);
  std::optional<AgentPool> agents_;
  bool has_given_orders_ = false;
  std::map<int, std::string> nodes_;
  std::vector<std::pair<int, std::string>> events_;
  std::optional<TrialError> lack_of_memory_;
  std::vector<Exit> exits_;
  // The ranks that have nothing more to say.
  std::set<int> dismissed_;
  std::vector<Usage> usages_;
};

}  // namespace trawl::runner
