// Keeps a copy of the journals of a cluster behind SSH, and carries requests to it. The cluster's own
// controller does the work, and finishes whether or not this ever gets through again.
#pragma once

#include "orchestrator/remote/ssh.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::remote {

// Why the copy may be out of date. It is kept in a file, so that a new controller does not start hammering.
struct ConnectionError {
  std::string message;
  // False if the host was reached, and trawl failed there.
  bool needs_login = true;
  double since = 0;
  // None if only a login can help.
  std::optional<double> next_try;

  TRAWL_JSON(ConnectionError, message, needs_login, since, next_try)
};

std::optional<ConnectionError> read_connection_error(const store::SweepFolder& folder,
                                                     const std::string& cluster);

class Mirror {
 public:
  Mirror(store::SweepFolder folder, const spec::Site& site)
      : folder_(std::move(folder)), site_(site), ssh_(site) {}

  // Exchanges news if the poll interval, or the pause after an outage, is over, or there is a new request.
  void exchange_if_due();
  // At once, asking for a second factor if need be. Throws Failure.
  void log_in();

 private:
  void exchange(bool may_ask);
  void record_connection_error(const std::string& message, bool needs_login, bool refused) const;

  store::SweepFolder folder_;
  spec::Site site_;
  Ssh ssh_;
  std::map<std::string, std::int64_t> whole_bytes_;
  Json requests_sent_;
  double next_exchange_ = 0;
};

// The other side of an exchange: what the asker's journals lack.
Json answer_mirror(const store::SweepFolder& folder, const Json& question);

}  // namespace trawl::remote
