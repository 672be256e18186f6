// Messages between the runner and its agents, over TCP. Shared files would not do: NFS can hide a new file,
// or the end of one, for half a minute, and a connection that closes tells each side that the other has died.
#pragma once

#include <utility>

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::runner {

// Closes it.
class Socket {
 public:
  // Non-blocking, and not inherited. Throws Failure.
  Socket();
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// Lines of JSON. Nothing here waits.
class Link {
 public:
  explicit Link(Socket socket);

  void send(const Json& message);
  // Also sends what could not be sent before. A peer with a line longer than `most` is cut off.
  std::vector<Json> receive(std::size_t most = std::size_t{64} << 20);
  bool is_closed() const { return is_closed_; }
  std::size_t unsent_bytes() const { return unsent_.size(); }
  int descriptor() const { return socket_.descriptor(); }

 private:
  void flush();

  Socket socket_;
  std::string unsent_;
  std::string unread_;
  bool is_closed_ = false;
};

class Listener {
 public:
  // On a free port. Throws Failure.
  explicit Listener(bool for_other_nodes);

  int port() const { return port_; }
  int descriptor() const { return socket_.descriptor(); }
  std::optional<Link> accept() const;

 private:
  Socket socket_;
  int port_ = 0;
};

// This node's IPv4 addresses, other than the loopback.
Strings own_addresses();
// To the node that has those addresses, by the one that answers first. Throws Failure.
Link connect_to(const Strings& addresses, int port);
// Returns early when one of them has something to read.
void wait_for_input(const std::vector<int>& descriptors, double seconds);

}  // namespace trawl::runner
