#include "orchestrator/spec/yaml/overrides.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text/secrets.h"

namespace trawl::spec {
namespace {

// The keys of these are the user's own names, which may hold dots.
const Strings kFlatSections = {"params", "env", "sweep", "subject_to"};

Node& list_item(Node& list, const Node& selector) {
  Strings choices;
  for (Node& item : list.items) {
    const std::string index = std::to_string(choices.size());
    const Node* name = item.find("name") != nullptr ? item.find("name") : item.find("site");
    choices.push_back(name == nullptr ? index : name->scalar);
    if (selector.scalar == choices.back() || selector.scalar == index) return item;
  }
  selector.fail(
      fmt::format("the list has no item '{}'; {}", selector.scalar, suggest(selector.scalar, choices)));
}

}  // namespace

void apply_override(Node& document, const std::string& assignment) {
  const Origin origin{fmt::format("--set {:.100}", hide_secrets(assignment)), fs::current_path()};
  const auto equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw BadInput(origin.locate("expected key=value, such as params.batch_size=64"));
  }
  Strings path = split(assignment.substr(0, equals), '.');
  if (path.size() > kDeepestNesting)
    throw BadInput(origin.locate(fmt::format("this is nested deeper than the limit of {}", kDeepestNesting)));
  Node* target = &document;
  for (auto part = path.begin(); part != path.end(); ++part) {
    const Node key = scalar_node(*part, origin);
    target = target->is_list() ? &list_item(*target, key) : &target->entry(key);
    if (is_one_of(*part, kFlatSections) && part + 1 != path.end()) {
      target = &target->entry(scalar_node(join({part + 1, path.end()}, "."), origin));
      break;
    }
  }
  *target = parse_document(assignment.substr(equals + 1), origin);
}

}  // namespace trawl::spec
