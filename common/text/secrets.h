// What counts as a secret, such as a token or a password, and how one is kept out of what trawl prints.
//
// A secret is known by the name that it is given under, as in HF_TOKEN=... and --api-key ..., or by its
// shape. A value that only says where the secret is, such as $HF_TOKEN or a path, is not one.
#pragma once

#include <set>

#include "common/json.h"
#include "common/text/text.h"

namespace trawl {

struct Secret {
  // The variable, option or key that it is given under. Empty if it is known by its shape.
  std::string name;
  std::string value;
};

// In every text, command and mapping that the value holds.
std::vector<Secret> find_secrets(Json value);
// Whether a value under that name is a secret, whatever it looks like.
bool names_a_secret(const std::string& name);

// A command line, or any part of one, with *** for each secret.
std::string hide_secrets(std::string text);
// Only those that are known by their shape, since in prose and logs a name proves nothing.
std::string hide_tokens(std::string text);

// Hides the secrets that it has learnt wherever they appear, also with no name beside them.
class Redactor {
 public:
  // From what is about to be shown.
  void learn(const Json& stored);
  // From this process's environment, which is where a careful user keeps them.
  void learn_environment();
  void learn_tokens(std::string log);

  bool has_learnt_stored_secrets() const { return has_stored_; }
  std::string hide_in_text(std::string text) const;
  Json hide(Json value) const;

 private:
  void remember(const std::vector<Secret>& secrets, std::size_t shortest);
  void hide_known(Json& value) const;

  // In this order a secret comes before any that it starts with.
  std::set<std::string, std::greater<>> known_;
  bool has_stored_ = false;
};

}  // namespace trawl
