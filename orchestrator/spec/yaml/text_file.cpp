#include "orchestrator/spec/yaml/text_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "common/error.h"
#include "common/json.h"
#include "common/text/text.h"
#include "common/text/units.h"

namespace trawl::spec {

std::string read_written_file(const fs::path& path, std::string_view kind, std::int64_t most_bytes) {
  if (::access(path.c_str(), R_OK) != 0)
    throw BadInput(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  // A pipe may never end, and has no folder for relative paths to start at.
  if (!fs::is_regular_file(path)) {
    throw BadInput(fmt::format("cannot read {}: it is {}, and {} must be an ordinary file", path.string(),
                               fs::is_directory(path) ? "a folder" : "a pipe or a device", kind));
  }
  std::string text = File(path, O_RDONLY).read(0, most_bytes + 1);
  if (std::ssize(text) > most_bytes) {
    throw BadInput(
        fmt::format("{} is above the limit of {} for {}", path.string(), format_bytes(most_bytes), kind));
  }
  return text;
}

std::optional<std::string> encoding_error(const std::string& text) {
  try {
    Json(text).dump();
  } catch (const Json::type_error&) {
    return "this is not UTF-8 text; save the file as UTF-8";
  }
  if (text.find('\0') != std::string::npos) return "text cannot hold a NUL character";
  return std::nullopt;
}

}  // namespace trawl::spec
