#include "worker/runner/ranks/link.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/files.h"

namespace trawl::runner {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr double kConnectPatience = 60;
// Seconds until a node that has gone without a word is probed for. The kernel gives up after some nine
// probes.
constexpr int kProbeInterval = 10;

sockaddr_in socket_address(const char* host, int port) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  ::inet_pton(AF_INET, host, &address.sin_addr);
  return address;
}

bool should_try_later() { return errno == EAGAIN || errno == EINTR; }

int milliseconds_in(double seconds) { return static_cast<int>(std::ceil(std::max(0.0, seconds) * 1000)); }

}  // namespace

Socket::Socket() : descriptor_(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  if (descriptor_ < 0) throw_system_error("open", "a socket");
}

Socket::~Socket() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Link::Link(Socket socket) : socket_(std::move(socket)) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(descriptor(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, kProbeInterval);
  set(IPPROTO_TCP, TCP_KEEPINTVL, kProbeInterval);
}

void Link::flush() {
  if (unsent_.empty()) return;
  const ssize_t sent = ::send(descriptor(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  // What the peer said before it went is still to be read, so only reading finds the link closed.
  if (sent >= 0 || !should_try_later()) unsent_.erase(0, sent < 0 ? unsent_.size() : sent);
}

void Link::send(const Json& message) {
  unsent_ += dump(message) + "\n";
  flush();
}

std::vector<Json> Link::receive(std::size_t most) {
  flush();
  std::array<char, 1 << 16> buffer;  // NOLINT: filled by recv
  for (bool has_more = true; has_more && !is_closed_ && unread_.size() < most;) {
    const ssize_t count = ::recv(descriptor(), buffer.data(), buffer.size(), 0);
    has_more = count > 0;
    if (has_more) unread_.append(buffer.data(), count);
    is_closed_ = count == 0 || (count < 0 && !should_try_later());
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

Listener::Listener(bool for_other_nodes) {
  sockaddr_in address = socket_address(for_other_nodes ? "0.0.0.0" : kLoopback, 0);
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(descriptor(), general, size) != 0 || ::listen(descriptor(), SOMAXCONN) != 0 ||
      ::getsockname(descriptor(), general, &size) != 0)
    throw_system_error("listen on", "a free port");
  port_ = ntohs(address.sin_port);
}

std::optional<Link> Listener::accept() const {
  const int accepted = ::accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (accepted < 0 && errno == EMFILE)
    throw Failure("the runner cannot keep a connection to each rank; raise 'ulimit -n'");
  return accepted < 0 ? std::nullopt : std::optional(Link(Socket(accepted)));
}

Strings own_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) throw_system_error("list", "the network interfaces");
  Strings addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    addresses.emplace_back(::inet_ntop(
        AF_INET, &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(), text.size()));
  }
  ::freeifaddrs(list);
  return addresses;
}

Link connect_to(const Strings& addresses, int port) {
  // An address that every node has, such as a container bridge's, leads nowhere.
  Strings hosts = addresses;
  std::erase_if(hosts, [own = own_addresses()](const std::string& host) { return is_one_of(host, own); });
  if (hosts.empty()) hosts = {kLoopback};
  std::vector<Socket> sockets(hosts.size());
  std::vector<pollfd> attempts;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const sockaddr_in address = socket_address(hosts[i].c_str(), port);
    const int descriptor = sockets[i].descriptor();
    const bool began =
        ::connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
        errno == EINPROGRESS;
    attempts.push_back({began ? descriptor : -1, POLLOUT});
  }
  const double deadline = steady_time() + kConnectPatience;
  while (steady_time() < deadline &&
         std::ranges::any_of(attempts, [](const pollfd& one) { return one.fd >= 0; })) {
    ::poll(attempts.data(), attempts.size(), milliseconds_in(deadline - steady_time()));
    for (std::size_t i = 0; i < attempts.size(); ++i) {
      if (attempts[i].revents == POLLOUT) return Link(std::move(sockets[i]));
      if (attempts[i].revents != 0) attempts[i].fd = -1;
    }
  }
  throw Failure(fmt::format("cannot reach the job's first node at {}, port {}", join(hosts, " or "), port));
}

void wait_for_input(const std::vector<int>& descriptors, double seconds) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (int descriptor : descriptors) watched.push_back({descriptor, POLLIN});
  ::poll(watched.data(), watched.size(), milliseconds_in(seconds));
}

}  // namespace trawl::runner
