// Starts agents through a launcher, and keeps in touch with them.
#pragma once

#include "worker/runner/ranks/launchers.h"
#include "worker/runner/ranks/link.h"

namespace trawl::runner {

// What other ranks than the first print is marked with this, and their number.
inline constexpr std::string_view kRankMark = "[rank ";

class AgentPool {
 public:
  struct Message {
    int agent = 0;
    // As in messages.h, or "lost".
    std::string kind;
    Json body;
  };

  // The launcher and the agents print to `log`. Throws Failure.
  AgentPool(const RankLayout& layout, File& log);
  AgentPool(const AgentPool&) = delete;
  AgentPool& operator=(const AgentPool&) = delete;
  // Nothing is left of the launcher, the agents or what they started.
  ~AgentPool();

  // What has come within that time. Throws Failure if the launcher gives up before all have reported.
  std::vector<Message> receive(double seconds);
  bool is_complete() const { return !listener_; }
  // Nothing until it has reported.
  const std::optional<Hello>& hello(int agent) const { return agents_[agent].hello; }
  void send(int agent, const char* kind, const Json& body);
  void send_to_all(const char* kind, const Json& body);

 private:
  struct Agent {
    std::optional<Hello> hello;
    std::optional<Link> link;
    double last_heard = 0;
  };

  void admit();
  void check_launcher();
  void print(int agent, std::string_view text);

  std::string launcher_;
  File& log_;
  const std::int64_t log_begin_ = log_.size();
  std::string secret_;
  std::optional<Listener> listener_;
  std::vector<Link> strangers_;
  std::vector<Agent> agents_;
  std::vector<Child> launchers_;
};

}  // namespace trawl::runner
