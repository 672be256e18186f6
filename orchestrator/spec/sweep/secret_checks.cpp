#include "orchestrator/spec/sweep/secret_checks.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/subprocess.h"
#include "common/text/secrets.h"
#include "common/trial/settings.h"

namespace trawl::spec {
namespace {

constexpr std::size_t kMostSecretsListed = 20;

const Node* find_scalar(const Node& node, const std::function<bool(const std::string&)>& matches) {
  if (node.kind == Node::Kind::kScalar && matches(node.scalar)) return &node;
  for (const Node& item : node.items) {
    if (const Node* found = find_scalar(item, matches)) return found;
  }
  return nullptr;
}

Origin place_of(const Secret& secret, const Node& document) {
  const Node* place = find_scalar(document, [&](const std::string& text) {
    return text == secret.value || (contains(text, secret.name) && contains(text, secret.value));
  });
  Origin origin = (place != nullptr ? *place : document).origin;
  // An option is named by its own text.
  if (origin.source.starts_with("--set ")) origin.source = split(origin.source, '=')[0];
  return origin;
}

// "--hub-token" and "env.HUB_TOKEN" give HUB_TOKEN.
std::string variable_for(const Secret& secret) {
  std::string name =
      secret.name.starts_with(kEnvPrefix) ? secret.name.substr(kEnvPrefix.size()) : secret.name;
  name.erase(0, name.find_first_not_of('-'));
  for (char& letter : name)
    letter = letter == '-' || letter == '.' ? '_' : static_cast<char>(std::toupper(letter));
  return is_variable_name(name) ? name : "MY_TOKEN";
}

}  // namespace

void refuse_secrets(const Node& document) {
  std::vector<Secret> secrets = find_secrets(Json::parse(document.as_typed()));
  if (secrets.empty()) return;
  secrets.resize(std::min(secrets.size(), kMostSecretsListed));
  Strings lines;
  for (const Secret& secret : secrets) {
    lines.push_back(place_of(secret, document)
                        .locate(secret.name.empty()
                                    ? "this holds a token or a password, which is a secret"
                                    : fmt::format("the value of {} is a secret", secret.name)));
  }
  throw BadInput(fmt::format(
      "{0}\n"
      "A sweep is stored, and its exports and reports are made to be shared, so it may hold no secret.\n"
      "Put the line 'export {1}=...' in ~/.secrets on the cluster, run 'chmod 600 ~/.secrets', and add\n"
      "'setup: [{2}]' to the workload. With no sweep file, pass --set 'workload.setup={2}'.\n"
      "If the program needs it as an argument, let a shell fill it in:\n"
      "  bash -c 'exec python train.py --token=\"${1}\"'",
      join(lines, "\n"), variable_for(secrets[0]), kSecretsFileLine));
}

}  // namespace trawl::spec
