#include "orchestrator/spec/site/site_files.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/os/processes.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/site/this_machine.h"

namespace trawl::spec {
namespace {

const std::string kShippedFolder = "deploy/sites/";
// No file has this name.
const std::string kDiscoveredSite = "(this cluster)";
constexpr std::size_t kLongestChainOfSites = 16;

fs::path user_sites_folder() {
  return fs::path(environment_variable("XDG_CONFIG_HOME").value_or(home_folder() / ".config")) / "trawl" /
         "sites";
}

Strings user_site_names() {
  Strings names;
  for (std::error_code none; const auto& file : fs::directory_iterator(user_sites_folder(), none)) {
    if (file.path().extension() == ".yaml") names.push_back(file.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

// Retired clusters are listed in a file of their own, by name.
Node retired_sites() {
  return parse_document(embedded_file(kShippedFolder + "_retired.yaml"), {"the retired sites"});
}

// `open` holds the files that are being read: a user's narval.yaml may extend the shipped narval.
std::optional<fs::path> find_site_file(const Node& reference, const Strings& open) {
  const std::string& name = reference.text();
  const auto is_open = [&](const fs::path& file) {
    return is_one_of(fs::weakly_canonical(file).string(), open);
  };
  if (contains(name, "/") || lower_case(name).ends_with(".yaml") || lower_case(name).ends_with(".yml")) {
    if (std::error_code unreadable; !fs::exists(reference.path(), unreadable))
      reference.fail(fmt::format("there is no site file {}", reference.path().string()));
    if (is_open(reference.path())) reference.fail("these site files extend each other in a circle");
    if (open.size() == kLongestChainOfSites)
      reference.fail(fmt::format("this is past the limit of {} site files that extend each other",
                                 kLongestChainOfSites));
    return fs::proximate(reference.path());
  }
  const fs::path own = user_sites_folder() / (name + ".yaml");
  // A shipped profile extends only shipped ones.
  std::error_code unreadable;
  return !is_shipped(reference) && fs::is_regular_file(own, unreadable) && !is_open(own) ? std::optional(own)
                                                                                         : std::nullopt;
}

Node load_shipped(const Node& reference) {
  const std::string name = lower_case(reference.scalar);
  if (const auto shipped = embedded_files().find(kShippedFolder + name + ".yaml");
      shipped != embedded_files().end()) {
    return parse_document(std::string(shipped->second), {fmt::format("the {} profile", name), "", 1, 1});
  }
  const Node retired = retired_sites();
  if (const Node* successor = retired.find(name))
    reference.fail(fmt::format("{} has been retired; its successor is {}", name, successor->text()));
  reference.fail(fmt::format("unknown cluster '{}'; {}. 'trawl site discover' writes a file for a new one",
                             reference.scalar, suggest(name, known_site_names())));
}

Node load_with_parents(const Node& reference, Strings open) {
  if (lower_case(reference.text()) == scheduler::kLocal)
    return parse_document("{name: local, scheduler: local}", {"the local site"});
  if (reference.scalar == kDiscoveredSite) {
    const scheduler::Traits& here = scheduler::scheduler_here();
    return parse_document(
        fmt::format("name: {}\n{}", dump(Json(scheduler::name_of_this_cluster(here))), here.describe_site()),
        {"the discovered site"});
  }
  const auto file = find_site_file(reference, open);
  Node document = file ? load_document(*file) : load_shipped(reference);
  if (!document.is_map())
    document.fail("a site file is a mapping, with 'scheduler' or 'extends' at the least");
  if (file) open.push_back(fs::weakly_canonical(*file));
  if (const Node* parent = document.find("extends"); parent != nullptr && !parent->is_null()) {
    Node base = load_with_parents(*parent, open);
    base.overlay(document);
    document = std::move(base);
  }
  if (Node& name = document.entry(scalar_node("name", document.origin)); name.is_null() && file)
    name = scalar_node(file->stem(), document.origin);
  return document;
}

bool describes_this_machine(const Node& detect, const Strings& host_names) {
  if (const Node* variables = detect.find("env")) {
    for (std::size_t i = 0; i < variables->keys.size(); ++i) {
      if (environment_variable(variables->keys[i].scalar) == variables->items[i].text()) return true;
    }
  }
  const Node* hosts = detect.find("hosts");
  return hosts != nullptr && std::ranges::any_of(hosts->texts(), [&](const std::string& pattern) {
           return std::ranges::any_of(host_names, [&](const std::string& host) {
             return ::fnmatch(pattern.c_str(), host.c_str(), 0) == 0;
           });
         });
}

}  // namespace

bool is_shipped(const Node& value) { return value.origin.folder.empty(); }

Node load_site_document(const Node& reference) { return load_with_parents(reference, {}); }

Strings known_site_names() {
  Strings names = user_site_names();
  names.emplace_back(scheduler::kLocal);
  for (const auto& [path, text] : embedded_files()) {
    const std::string name = fs::path(path).stem();
    if (path.starts_with(kShippedFolder) && !name.starts_with('_') && !is_one_of(name, names))
      names.push_back(name);
  }
  return names;
}

Node default_site(const Origin& sweep, bool may_discover) {
  const Strings host_names = names_of_this_host();
  for (const auto& name : known_site_names()) {
    Node reference = scalar_node(name, sweep);
    const Node site = load_site_document(reference);
    // One that is reached over SSH describes another machine, even if it extends this one's profile.
    if (site.find("detect") != nullptr && site.find("ssh") == nullptr &&
        describes_this_machine(*site.find("detect"), host_names))
      return reference;
  }
  if (const scheduler::Traits& here = scheduler::scheduler_here(); here.directive != nullptr) {
    if (may_discover) return scalar_node(kDiscoveredSite, sweep);
    throw BadInput(fmt::format(
        "trawl: no cluster is named, and {} answers on this machine, which may be a login node. Write a site "
        "file with 'trawl site discover -o site.yaml' and pass '--cluster site.yaml', or pass '--cluster "
        "local' "
        "to run right here. trawl's options go before any --",
        here.title));
  }
  return scalar_node(scheduler::kLocal, sweep);
}

}  // namespace trawl::spec
