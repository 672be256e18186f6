#include "worker/runner/ranks/link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>

#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <chrono>
#include <cstring>

#include "common/error.h"
#include "common/os/files.h"

namespace trawl::runner {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using SocketError = boost::system::error_code;

constexpr std::chrono::seconds kConnectPatience(60);
// Seconds until a node that has gone without a word is probed for. The kernel gives up after some nine
// probes.
constexpr int kProbeInterval = 10;

// Made at first use, which in an agent is after its fork. No operation is left pending between calls.
asio::io_context& link_events() {
  static asio::io_context events;
  events.restart();
  return events;
}

// A trial that inherited a socket would keep it open after this process has died. Asio has no option for it.
template <typename Socket>
void make_private_and_non_blocking(Socket& socket) {
  ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
  socket.non_blocking(true);
}

SocketError listen_on(tcp::acceptor& acceptor, const asio::ip::address& address) {
  const tcp::endpoint any_port(address, 0);
  SocketError error;
  acceptor.close(error);
  acceptor.open(any_port.protocol(), error);
  if (!error && address.is_v6()) acceptor.set_option(asio::ip::v6_only(false), error);
  if (!error) acceptor.bind(any_port, error);
  if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
  return error;
}

}  // namespace

Link::Link(tcp::socket socket) : socket_(std::move(socket)) {
  make_private_and_non_blocking(socket_);
  SocketError ignored;
  socket_.set_option(tcp::no_delay(true), ignored);
  socket_.set_option(tcp::socket::keep_alive(true), ignored);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, option, &kProbeInterval, sizeof kProbeInterval);
}

void Link::flush() {
  if (unsent_.empty()) return;
  SocketError error;
  unsent_.erase(0, socket_.write_some(asio::buffer(unsent_), error));
  // What the peer said before it went is still to be read, so only reading finds the link closed.
  if (error && error != asio::error::would_block) unsent_.clear();
}

void Link::send(const Json& message) {
  unsent_ += dump(message) + "\n";
  flush();
}

std::vector<Json> Link::receive(std::size_t most) {
  flush();
  std::array<char, 1 << 16> buffer;  // NOLINT: filled by read_some
  for (SocketError error; !error && !is_closed_ && unread_.size() < most;) {
    unread_.append(buffer.data(), socket_.read_some(asio::buffer(buffer), error));
    is_closed_ = error && error != asio::error::would_block;
  }
  std::vector<Json> messages;
  std::size_t begin = 0;
  for (auto end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n', begin = end + 1)) {
    Json message = Json::parse(std::string_view(unread_).substr(begin, end - begin), nullptr, false);
    if (message.is_object()) messages.push_back(std::move(message));
  }
  unread_.erase(0, begin);
  if (unread_.size() >= most) is_closed_ = true;
  return messages;
}

Listener::Listener(bool for_other_nodes) : acceptor_(link_events()) {
  SocketError error = for_other_nodes ? listen_on(acceptor_, asio::ip::address_v6::any())
                                      : listen_on(acceptor_, asio::ip::address_v4::loopback());
  if (error && for_other_nodes) error = listen_on(acceptor_, asio::ip::address_v4::any());
  if (error) throw Failure("cannot listen on a free port: " + error.message());
  make_private_and_non_blocking(acceptor_);
}

std::optional<Link> Listener::accept() {
  SocketError error;
  tcp::socket socket = acceptor_.accept(error);
  if (error == asio::error::no_descriptors)
    throw Failure("the runner cannot keep a connection to each rank; raise 'ulimit -n'");
  return error ? std::nullopt : std::optional(Link(std::move(socket)));
}

Strings own_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) throw_system_error("list", "the network interfaces");
  Strings addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr == nullptr ? AF_UNSPEC : entry->ifa_addr->sa_family;
    if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    tcp::endpoint endpoint;
    std::memcpy(endpoint.data(), entry->ifa_addr,
                family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    // A link-local address needs the name of an interface, which another node need not share.
    if (family == AF_INET || !endpoint.address().to_v6().is_link_local())
      addresses.push_back(endpoint.address().to_string());
  }
  ::freeifaddrs(list);
  return addresses;
}

Link connect_to(const Strings& addresses, int port) {
  // An address that every node has, such as a container bridge's, leads nowhere.
  Strings hosts = addresses;
  std::erase_if(hosts, [own = own_addresses()](const std::string& host) { return is_one_of(host, own); });
  if (hosts.empty()) hosts = {"127.0.0.1"};
  std::vector<tcp::endpoint> endpoints;
  for (const std::string& host : hosts) endpoints.emplace_back(asio::ip::make_address(host), port);

  std::vector<tcp::socket> attempts;
  attempts.reserve(endpoints.size());
  std::optional<Link> first;
  asio::io_context& events = link_events();
  for (const tcp::endpoint& endpoint : endpoints) {
    tcp::socket& attempt = attempts.emplace_back(events);
    attempt.async_connect(endpoint, [&](const SocketError& error) {
      if (error || first || !attempt.is_open()) return;
      first.emplace(std::move(attempt));
      events.stop();
    });
  }
  events.run_for(kConnectPatience);
  SocketError ignored;
  for (tcp::socket& attempt : attempts) attempt.close(ignored);
  link_events().run();
  if (first) return std::move(*first);
  throw Failure(fmt::format("cannot reach the job's first node at {}, port {}", join(hosts, " or "), port));
}

void wait_for_input(const std::vector<Link*>& links, Listener* listener, double seconds) {
  const auto for_each_socket = [&](const auto& action) {
    for (Link* link : links) action(link->socket_);
    if (listener != nullptr) action(listener->acceptor_);
  };
  asio::io_context& events = link_events();
  bool is_waiting = true;
  {
    // With no socket to watch, it would not wait at all.
    const auto work = asio::make_work_guard(events);
    for_each_socket([&](auto& socket) {
      socket.async_wait(tcp::socket::wait_read, [&](const SocketError&) {
        if (is_waiting) events.stop();
      });
    });
    events.run_for(std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds)));
  }
  is_waiting = false;
  for_each_socket([](auto& socket) { socket.cancel(); });
  link_events().run();
}

}  // namespace trawl::runner
