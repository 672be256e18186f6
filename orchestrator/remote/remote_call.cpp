#include "orchestrator/remote/remote_call.h"

#include <fmt/format.h>

#include "common/os/processes.h"
#include "common/text/units.h"
#include "orchestrator/remote/ssh.h"

namespace trawl::remote {
namespace {

constexpr std::int64_t kLargestCopy = 200 * kMebibyte;
// A person may have to find their phone, and a worker may have to compile.
constexpr double kRemoteCallTimeLimit = kHour;
constexpr int kCannotRun = 126;
const Strings kNeverCopied = {".git", ".trawl", "__pycache__", ".venv"};

// The portable build where there is one, since the other side has other libraries.
fs::path programs_to_send() {
  const fs::path here = this_program().parent_path();
  return fs::exists(here / "portable" / "trawl") ? here / "portable" : here;
}

void copy_code(const fs::path& from, const fs::path& to, std::int64_t& bytes) {
  if (is_one_of(from.filename().string(), kNeverCopied)) return;
  const fs::file_status status = fs::symlink_status(from);
  fs::create_directories(fs::is_directory(status) ? to : to.parent_path());
  if (fs::is_directory(status)) {
    for (const auto& entry : fs::directory_iterator(from))
      copy_code(entry.path(), to / entry.path().filename(), bytes);
    return;
  }
  if (fs::is_regular_file(status) &&
      (bytes += static_cast<std::int64_t>(fs::file_size(from))) > kLargestCopy) {
    throw BadInput(
        fmt::format("'copy' passes its limit of {} at {}; list only the code, as in 'copy: [train.py, src]'",
                    format_bytes(kLargestCopy), from.string()));
  }
  if (fs::is_regular_file(status) || fs::is_symlink(status))
    fs::copy(from, to, fs::copy_options::copy_symlinks | fs::copy_options::skip_existing);
}

void pack(const spec::Cluster& cluster, const Json& details, const fs::path& source,
          const fs::path& archive) {
  const TemporaryFolder contents;
  write_file(contents.path() / kRemoteCallFile, dump(details));
  for (const char* program : {"trawl", "trawl-runner"})
    fs::copy_file(programs_to_send() / program, contents.path() / program);
  std::int64_t bytes = 0;
  for (const auto& path : source.empty() ? Strings{} : cluster.copy)
    copy_code(source / path, (contents.path() / kCopiedCode / path).lexically_normal(), bytes);
  const CommandResult packed =
      run_command({{"tar", "-cf", archive, "-C", contents.path(), "."}}, kRemoteCallTimeLimit);
  if (!packed.succeeded()) throw Failure("tar: " + packed.error_message());
}

}  // namespace

std::string remote_call(const spec::Cluster& cluster, const std::string& kind, const Json& details,
                        const fs::path& source, std::optional<double> unattended_limit) {
  const TemporaryFolder scratch;
  const fs::path archive = scratch.path() / "call.tar";
  pack(cluster, details, source, archive);
  // Beside the store, since /tmp often forbids programs.
  const std::string script = fmt::format(
      R"(mkdir -p "$workdir" && cd "$workdir" && in=$(mktemp -d "$PWD/.trawl-call.XXXXXX") || exit 1; trap 'rm -rf "$in"' EXIT; )"
      R"(tar -xf - --no-same-owner -C "$in" || exit 1; "$in/trawl" --version >/dev/null || exit {}; "$in/trawl" remote-call --store .trawl {} "$in")",
      kCannotRun, kind);
  const CommandResult result =
      Ssh(cluster.site)
          .run({script, archive, !unattended_limit, unattended_limit.value_or(kRemoteCallTimeLimit)});
  if (result.succeeded()) {
    fmt::print(stderr, "{}", result.errors);
    return result.output;
  }
  const std::string message = fmt::format("on {}: {}", cluster.site.name, trim(result.errors));
  if (result.status.code == 2) throw BadInput(message);
  throw Failure(result.status.code == kCannotRun
                    ? message +
                          "; this trawl does not run there, so use a portable build (docs/guides/install.md)"
                    : message);
}

}  // namespace trawl::remote
