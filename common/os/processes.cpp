#include "common/os/processes.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>
#include <utility>

#include <algorithm>
#include <sstream>
#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl {
namespace {

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace

std::optional<ProcessEntry> read_process(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line, '\0');
  // The name, in parentheses, may hold anything. The fields after it are numbered from 3 in proc(5).
  const auto name_end = line.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const Strings fields = split(line.substr(name_end + 2), ' ');
  const auto field = [&](std::size_t number) { return std::stoll(fields.at(number - 3)); };
  const auto seconds = [](long long ticks) {
    return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
  };
  return ProcessEntry{pid,
                      static_cast<pid_t>(field(4)),
                      fields[0] == "Z",
                      field(22),
                      field(24) * ::getpagesize(),
                      seconds(field(14) + field(15) + field(16) + field(17)),
                      seconds(field(14) + field(15)),
                      line.substr(line.find('(') + 1, name_end - line.find('(') - 1)};
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

fs::path this_program() { return fs::read_symlink("/proc/self/exe"); }

ProcessIdentity ProcessIdentity::current() {
  return {host_name(), boot_id(), ::getpid(), read_process(::getpid()).value().birth};
}

bool ProcessIdentity::is_alive() const {
  const auto entry = read_process(pid);
  return entry && !entry->zombie && entry->birth == birth && boot == boot_id();
}

std::vector<ProcessEntry> Descendants::list() {
  std::multimap<pid_t, ProcessEntry> children;
  std::set<pid_t> strangers;
  for (const auto& folder : fs::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(to_number(folder.path().filename().string()).value_or(0));
    if (pid == 0 || pid == ancestor_ || strangers_.contains(pid)) {
      strangers.insert(pid);
    } else if (const auto entry = read_process(pid)) {
      children.emplace(entry->parent, *entry);
    }
  }
  std::vector<ProcessEntry> found;
  const auto add_children = [&](pid_t parent) {
    while (auto child = children.extract(parent)) found.push_back(child.mapped());
  };
  add_children(ancestor_);
  for (std::size_t i = 0; i < found.size(); ++i) add_children(found[i].pid);  // NOLINT: `found` grows
  // One whose parent has just died may be ours yet, so only a known stranger's child is a stranger.
  strangers.erase(ancestor_);
  strangers.insert(0);
  for (std::size_t known = 0; std::exchange(known, strangers.size()) != strangers.size();) {
    for (const auto& [parent, entry] : children) {
      if (strangers.contains(parent)) strangers.insert(entry.pid);
    }
  }
  strangers_ = std::move(strangers);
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

std::string own_cgroups() {
  std::ostringstream text;
  text << std::ifstream("/proc/self/cgroup").rdbuf();
  return text.str();
}

std::optional<std::int64_t> cgroup_memory_limit() {
  std::optional<std::int64_t> least;
  for (const auto& line : lines_of(own_cgroups())) {
    const Strings fields = split(line, ':');
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    // Version 2 has one tree, which names no controller.
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path folder = "/sys/fs/cgroup/" + fields[1];
    for (const auto& name : split(fields[2], '/')) {
      folder /= name;
      if (std::int64_t bytes = 0; std::ifstream(folder / file) >> bytes)
        least = std::min(bytes, least.value_or(bytes));
    }
  }
  return least;
}

}  // namespace trawl
