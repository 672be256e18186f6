#include "worker/runner/protection/policy.h"

#include <unistd.h>

#include "common/os/processes.h"

namespace trawl::protection {
namespace {

const Strings kDeviceFolders = {"/dev", "/proc", "/sys", "/var/lib/hugetlbfs"};
// Ranks share memory with their launcher through files in these.
const Strings kMpiFolderVariables = {"PMIX_SERVER_TMPDIR", "PMIX_DSTORE_21_BASE_PATH",
                                     "PMIX_DSTORE_ESH_BASE_PATH", "PALS_SPOOL_DIR"};
const Strings kSignsOfMpi = {"pmix", "ompi", "prte", "pals"};

const Strings kCachesInHome = {".triton", ".nv", ".cupy"};
const Strings kCachesInCacheHome = {"torch",      "torch_extensions", "huggingface", "clip",
                                    "matplotlib", "flashinfer",       "pip",         "uv"};
const Strings kCacheVariables = {"TORCH_EXTENSIONS_DIR",
                                 "TORCHINDUCTOR_CACHE_DIR",
                                 "TRITON_CACHE_DIR",
                                 "CUDA_CACHE_PATH",
                                 "NUMBA_CACHE_DIR",
                                 "HF_HUB_CACHE",
                                 "HF_DATASETS_CACHE",
                                 "MPLCONFIGDIR",
                                 "UV_CACHE_DIR",
                                 "PYTHONPYCACHEPREFIX",
                                 "JAX_COMPILATION_CACHE_DIR"};
// These are often set to the whole of $SCRATCH, so only the libraries' own folders in them count.
const std::map<std::string, Strings> kCachesUnderVariables = {
    {"TORCH_HOME", {"hub"}},
    {"TRITON_HOME", {".triton"}},
    {"HF_HOME", {"hub", "datasets", "xet", "modules"}}};

std::string without_links(const fs::path& path) {
  std::error_code unreadable;
  std::string resolved = fs::weakly_canonical(path, unreadable);
  if (resolved.empty()) resolved = path.lexically_normal();
  if (resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

}  // namespace

Strings protecting_words(const Policy& policy) {
  return {this_program(), std::string(kProtectOption) + dump(Json(policy))};
}

Strings library_caches(const Environment& environment) {
  const auto value = [&](const std::string& name, const fs::path& otherwise = {}) {
    const auto found = environment.find(name);
    return found == environment.end() || found->second.empty() ? otherwise : fs::path(found->second);
  };
  Strings caches;
  const auto add = [&](const fs::path& folder, const Strings& names) {
    for (const auto& name : names) {
      if (folder.is_absolute()) caches.push_back(folder / name);
    }
  };
  add(value("HOME"), kCachesInHome);
  add(value("XDG_CACHE_HOME", value("HOME") / ".cache"), kCachesInCacheHome);
  add(value("TMPDIR", "/tmp"), {"torchinductor_" + value("LOGNAME", value("USER")).string()});
  for (const auto& name : kCacheVariables) add(value(name), {""});
  for (const auto& [name, folders] : kCachesUnderVariables) add(value(name), folders);
  return caches;
}

Policy for_this_node(Policy policy) {
  std::ranges::copy(policy.own_folders, std::back_inserter(policy.writable));
  std::ranges::copy(kDeviceFolders, std::back_inserter(policy.writable));
  for (const auto& name : kMpiFolderVariables) {
    const std::string folder = environment_variable(name).value_or("");
    // One of them may name the whole of /tmp.
    if (std::ranges::any_of(kSignsOfMpi, [&](const auto& sign) { return contains(folder, sign); }))
      policy.writable.push_back(folder);
  }
  for (Strings* paths : {&policy.writable, &policy.caches}) {
    std::ranges::transform(*paths, paths->begin(), without_links);
    // A launcher's task gets the policy after it has been here once.
    std::ranges::sort(*paths);
    paths->erase(std::unique(paths->begin(), paths->end()), paths->end());
  }
  policy.scratch = without_links(policy.scratch);
  policy.project = without_links(policy.project);
  if (!policy.inherited.empty()) policy.inherited = without_links(policy.inherited);
  // A folder that holds the user's work is no mere cache, whatever a variable says.
  const Strings work = {policy.project, policy.scratch, "/tmp",
                        without_links(environment_variable("HOME").value_or("/")),
                        without_links(environment_variable("SCRATCH").value_or("/"))};
  std::erase_if(policy.caches, [&](const std::string& cache) {
    return std::ranges::any_of(work, [&](const auto& folder) { return is_within(folder, cache); });
  });
  return policy;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool is_within_any(std::string_view path, const Strings& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) { return is_within(path, folder); });
}

}  // namespace trawl::protection
