#include "common/processes.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>

#include "common/files.h"
#include "common/text.h"

namespace trawl {
namespace {

// Nothing if the process is gone.
std::optional<ProcessEntry> read_entry(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line, '\0');
  // The name, in parentheses, may hold anything. The fields after it are numbered from 3 in proc(5).
  const auto name_end = line.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const Strings fields = split(line.substr(name_end + 2), ' ');
  const auto field = [&](std::size_t number) { return std::stoll(fields.at(number - 3)); };
  return ProcessEntry{pid, static_cast<pid_t>(field(4)), fields[0] == "Z", field(22),
                      field(24) * ::getpagesize()};
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

fs::path this_program() { return fs::read_symlink("/proc/self/exe"); }

ProcessIdentity ProcessIdentity::current() {
  return {host_name(), boot_id(), ::getpid(), read_entry(::getpid()).value().birth};
}

bool ProcessIdentity::is_alive() const {
  const auto entry = read_entry(pid);
  return entry && !entry->zombie && entry->birth == birth && boot == boot_id();
}

std::vector<ProcessEntry> descendants_of(pid_t ancestor) {
  std::multimap<pid_t, ProcessEntry> children;
  for (const auto& folder : fs::directory_iterator("/proc")) {
    const auto pid = to_number(folder.path().filename().string());
    if (const auto entry = pid ? read_entry(static_cast<pid_t>(*pid)) : std::nullopt) {
      children.emplace(entry->parent, *entry);
    }
  }
  std::vector<ProcessEntry> found;
  const auto add_children = [&](pid_t parent) {
    while (auto child = children.extract(parent)) found.push_back(child.mapped());
  };
  add_children(ancestor);
  for (std::size_t i = 0; i < found.size(); ++i) add_children(found[i].pid);  // NOLINT: `found` grows
  return found;
}

std::optional<std::int64_t> proc_figure(const std::string& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::stoll(line.substr(label.size()));
  }
  return std::nullopt;
}

std::vector<int> allowed_cpus() {
  cpu_set_t mask;
  if (::sched_getaffinity(0, sizeof mask, &mask) != 0)
    throw_system_error("read the CPU mask of", "this process");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace trawl
