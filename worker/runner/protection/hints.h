// What the tracer tells the preloaded library, through shared memory, so that a read of a file which the
// trial has not changed need not stop at the tracer. A wrong hint can never let a write through.
//
// The library is linked with nothing, so all of this is inline.
#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <string_view>

namespace trawl::protection {

// No such files exist. The tracer leads these two names to its own.
inline constexpr const char* kPreloadPath = "/dev/trawl/preload.so";
inline constexpr const char* kHintsPath = "/dev/trawl/hints";

// The seccomp filter lets a read pass if its unused sixth argument is this, XOR its second argument. A value
// that lingers in the register then fits no later call.
constexpr std::uint32_t pass_for(long system_call) {
  return 0x7472776CU ^ static_cast<std::uint32_t>(system_call);
}

// For a file in /dev/shm, where any write is allowed. No other write is ever marked.
constexpr std::uint32_t shared_memory_pass_for(long system_call) { return ~pass_for(system_call); }

// Names of files, without their folders. It may hold a name that was never added.
class NameSet {
 public:
  void add(std::string_view name) {
    words_[bit_of(name) / 64] |= mask_of(name);
    is_used_ = true;
  }
  bool is_empty() const { return !is_used_; }
  bool may_hold(std::string_view name) const {
    const std::uint32_t bit = bit_of(name);
    return ((words_[bit / 64] >> (bit % 64)) & 1) != 0;
  }

 private:
  static constexpr std::uint32_t kBits = 1 << 20;

  // FNV-1a.
  static std::uint32_t bit_of(std::string_view name) {
    std::uint32_t hash = 2166136261U;
    for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
    return hash % kBits;
  }
  static std::uint64_t mask_of(std::string_view name) { return std::uint64_t{1} << (bit_of(name) % 64); }

  std::atomic<bool> is_used_;
  std::array<std::atomic<std::uint64_t>, kBits / 64> words_;
};

// It begins as zeros.
struct Hints {
  // Set once the trial has read so many configuration files that they must be its data.
  std::atomic<bool> ignores_configuration;
  // How long the overlay's list of moves is.
  std::atomic<std::int64_t> moves_size;
  // The folder that holds the trial's copies.
  std::array<char, PATH_MAX> copies;
  // Of what the trial has made, changed or removed.
  NameSet changed;
  NameSet changed_folders;
  // Of links and folders below which everything may be elsewhere.
  NameSet redirected;
};

enum class FileKind { kData, kCode, kConfiguration };

inline FileKind kind_of_file(std::string_view name) {
  using namespace std::string_view_literals;
  static constexpr std::array kCode = {".py"sv,  ".pyc"sv, ".so"sv,  ".sh"sv, ".bash"sv,
                                       ".pyx"sv, ".cu"sv,  ".cuh"sv, ".cc"sv, ".cpp"sv,
                                       ".c"sv,   ".jl"sv,  ".lua"sv, ".R"sv,  ".sif"sv};
  static constexpr std::array kConfiguration = {".json"sv, ".yaml"sv, ".yml"sv, ".toml"sv,    ".cfg"sv,
                                                ".conf"sv, ".ini"sv,  ".gin"sv, ".jsonnet"sv, ".prototxt"sv};
  // As in libcudnn.so.9.
  if (!name.empty() && name.back() <= '9' && name.find(".so.") != std::string_view::npos)
    return FileKind::kCode;
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return FileKind::kData;
  name.remove_prefix(dot);
  for (const std::string_view ending : kCode) {
    if (name == ending) return FileKind::kCode;
  }
  for (const std::string_view ending : kConfiguration) {
    if (name == ending) return FileKind::kConfiguration;
  }
  return FileKind::kData;
}

}  // namespace trawl::protection
