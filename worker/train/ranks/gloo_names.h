// Stands in for Gloo's headers. LibTorch contains Gloo, and c10d's ProcessGroupGloo.hpp includes its headers,
// but few builds ship them. That class only holds pointers to Gloo's types, and trawl uses none of them, so
// declarations are enough. cmake/Torch.cmake points each of those includes here.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace gloo {

class Context {
 public:
  void setTimeout(std::chrono::milliseconds timeout);
};

namespace transport {
class Device;
class UnboundBuffer {};
}  // namespace transport

namespace rendezvous {
// The base of a nested class that only LibTorch itself creates.
class Store {
 public:
  static const std::chrono::milliseconds kDefaultTimeout;

  virtual ~Store() = default;
  virtual void set(const std::string& key, const std::vector<char>& value) = 0;
  virtual std::vector<char> get(const std::string& key) = 0;
  virtual void wait(const std::vector<std::string>& keys) = 0;
  virtual void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds& timeout) = 0;
};
}  // namespace rendezvous

}  // namespace gloo
