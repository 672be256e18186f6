// A GPU maker's library, loaded at run time: only GPU nodes have it.
#pragma once

#include <dlfcn.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace trawl::runner {

// Its functions return 0 on success.
class DriverLibrary {
 public:
  explicit DriverLibrary(const char* file) : handle_(::dlopen(file, RTLD_NOW)) {}

  // False if this driver lacks the function, or it fails.
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* function = handle_ == nullptr ? nullptr : ::dlsym(handle_, name);
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  template <typename Value, typename... Arguments>
  std::optional<Value> get(const char* name, Arguments... arguments) const {
    Value value{};
    return call(name, arguments..., &value) ? std::optional(value) : std::nullopt;
  }

  // For a function that ends in a buffer and its length.
  template <typename Length = unsigned, typename... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 128> buffer{};
    return call(name, arguments..., buffer.data(), Length{buffer.size() - 1}) ? buffer.data() : "";
  }

  // For a function that ends in a count and an array, and gives the count alone when the array is null.
  template <typename... Arguments>
  std::vector<void*> handles(const char* name, Arguments... arguments) const {
    unsigned count = 0;
    if (!call(name, arguments..., &count, nullptr)) return {};
    std::vector<void*> found(count);
    found.resize(call(name, arguments..., &count, found.data()) ? count : 0);
    return found;
  }

 private:
  void* handle_;
};

}  // namespace trawl::runner
