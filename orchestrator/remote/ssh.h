// Running trawl on another cluster, through the user's own OpenSSH and its configuration.
#pragma once

#include "common/error.h"
#include "orchestrator/spec/site/site.h"

namespace trawl::remote {

// ssh itself failed, so nothing is known about the other side.
struct NoConnection : Failure {
  NoConnection(const std::string& message, bool was_refused) : Failure(message), refused(was_refused) {}
  // The host answered and wants a password, a second factor or a host key accepted. Asking again will not
  // help.
  bool refused;
};

class Ssh {
 public:
  explicit Ssh(const spec::Site& site);

  // Whether a shared connection is open. This asks only its local process.
  bool is_connected() const;

  struct Call {
    // One line for the host's bash, run as a login shell so that the scheduler and modules are found.
    // $store is the host's store, and $workdir the folder that holds it.
    std::string script;
    fs::path input = "/dev/null";
    // If so, ssh may ask on the terminal for a second factor. The connection then stays open for later calls.
    bool may_ask = false;
    double time_limit = 120;
  };
  // The output is what the script printed, without the login's greetings. Throws NoConnection.
  CommandResult run(const Call& call) const;

 private:
  Strings command_line(const Strings& extra) const;

  spec::Site site_;
  Strings sharing_options_;
};

// A path as one word for a shell, which expands a leading ~ or $VARIABLE and nothing else.
std::string shell_path(const std::string& typed);

}  // namespace trawl::remote
