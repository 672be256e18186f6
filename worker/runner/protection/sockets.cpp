#include "worker/runner/protection/sockets.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace trawl::protection {
namespace {

constexpr int kAddressArgument = 1, kLengthArgument = 2;
constexpr std::size_t kPathOffset = offsetof(sockaddr_un, sun_path);

}  // namespace

std::optional<std::string> SocketAddresses::path_in(const Call& call) {
  const std::size_t length = static_cast<socklen_t>(call.integer(kLengthArgument));
  if (length <= kPathOffset || length > sizeof(sockaddr_un)) return std::nullopt;
  sockaddr_un address{};
  call.bytes(kAddressArgument, length).copy(reinterpret_cast<char*>(&address), length);
  if (address.sun_family != AF_UNIX || address.sun_path[0] == '\0') return std::nullopt;
  return std::string(address.sun_path, ::strnlen(address.sun_path, length - kPathOffset));
}

void SocketAddresses::set_path(Call& call, const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string name = path;
  if (name.size() >= sizeof address.sun_path) {
    const File& folder = folders_.try_emplace(path.parent_path(), path.parent_path(), O_PATH).first->second;
    name = fmt::format("/proc/{}/fd/{}/{}", ::getpid(), folder.descriptor(), path.filename().string());
  }
  if (name.size() >= sizeof address.sun_path) fail_with(ENAMETOOLONG);
  name.copy(address.sun_path, name.size());
  call.set_bytes(kAddressArgument, {reinterpret_cast<const char*>(&address), sizeof address});
  call.set_argument(kLengthArgument, kPathOffset + name.size() + 1);
}

}  // namespace trawl::protection
