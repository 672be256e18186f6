// Messages between the runner and its agents, over TCP. Shared files would not do: NFS can hide a new file,
// or the end of one, for half a minute, and a connection that closes tells each side that the other has died.
#pragma once

// Boost 1.74's Asio needs <utility> first.
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <optional>
#include <vector>

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::runner {

class Listener;

// Lines of JSON. Nothing here waits.
class Link {
 public:
  explicit Link(boost::asio::ip::tcp::socket socket);

  void send(const Json& message);
  // Also sends what could not be sent before. A peer with a line longer than `most` is cut off.
  std::vector<Json> receive(std::size_t most = std::size_t{64} << 20);
  bool is_closed() const { return is_closed_; }
  std::size_t unsent_bytes() const { return unsent_.size(); }

 private:
  friend void wait_for_input(const std::vector<Link*>& links, Listener* listener, double seconds);
  void flush();

  boost::asio::ip::tcp::socket socket_;
  std::string unsent_;
  std::string unread_;
  bool is_closed_ = false;
};

class Listener {
 public:
  // On a free port. Other nodes can come by IPv4, and by IPv6 if this node has it. Throws Failure.
  explicit Listener(bool for_other_nodes);

  int port() const { return acceptor_.local_endpoint().port(); }
  std::optional<Link> accept();

 private:
  friend void wait_for_input(const std::vector<Link*>& links, Listener* listener, double seconds);

  boost::asio::ip::tcp::acceptor acceptor_;
};

// This node's IPv4 and IPv6 addresses, other than the loopback and IPv6's link-local ones.
Strings own_addresses();
// To the node that has those addresses, by the one that answers first. Throws Failure.
Link connect_to(const Strings& addresses, int port);
// Returns early when a link has something to read, or the listener, which may be null, has a caller.
void wait_for_input(const std::vector<Link*>& links, Listener* listener, double seconds);

}  // namespace trawl::runner
