#include "common/text/secrets.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/regex.hpp>

#include "common/os/subprocess.h"
#include "common/text/placeholders.h"

namespace trawl {
namespace {

const std::string kHiddenSecret = "***";
const std::string kSecretNameEnds =
    "token|key|key.id|pass|passw(?:or)?d|passphrase|pwd|secret|jwt|pat|webhook(?:.url)?";
// A shorter one is hidden only beside its name, or it would blot out parts of ids and figures.
constexpr std::size_t kShortestStoredSecret = 6;
// The environment also holds names such as DB_PASSWORD=python that have nothing to do with the sweep.
constexpr std::size_t kShortestExportedSecret = 10;
// These bound the time that a pattern can take.
constexpr std::size_t kLongestSecretName = 200;
constexpr std::size_t kLongestSecretValue = 4096;

enum class SecretName {
  kNo,
  kYes,
  // --some_token and --some_key are most often a model's, so the value decides.
  kIfValueIsOpaque,
  kIfValueIsRandom,
  // Whoever has a webhook's address can post to it.
  kIfValueIsAddress
};

// "wandb.apiKey" gives "_wandb_api_key".
std::string words_of_name(const std::string& name) {
  std::string words = "_";
  unsigned char previous = 0;
  for (const unsigned char letter : name) {
    const bool starts_word = std::isupper(letter) != 0 && std::islower(previous) != 0;
    if ((starts_word || std::isalnum(letter) == 0) && words.back() != '_') words += '_';
    if (std::isalnum(letter) != 0) words += static_cast<char>(std::tolower(letter));
    previous = letter;
  }
  return words;
}

SecretName classify_name(const std::string& name) {
  static const boost::regex candidate("(?:" + kSecretNameEnds + ")$");
  static const boost::regex is_switch("_(?:use|no|ask|with|without|has|is|add|needs?|requires?)_");
  static const boost::regex certain(
      "(?:passw(?:or)?d|passphrase|_secret|_jwt|_access_key_id|_(?:db|mysql|smtp|ftp|proxy)_(?:pass|pwd)|"
      "_(?:api|access|secret|private|auth|bearer|refresh|session|security|tracking|license|account|client|"
      "app|bot|hf|hub|huggingface|wandb|comet|neptune|mlflow|clearml|kaggle|openai|anthropic|gh|git|github|"
      "gitlab|slack|databricks|ngc|aws)_?(?:token|key|pat))$");
  static const boost::regex of_a_model(
      "_(?:pad|padding|eos|bos|eot|eod|sos|unk|unknown|sep|cls|mask|blank|start|stop|end|begin|special|new|"
      "sentinel|prefix|suffix|middle|image|img|audio|video|vision|text|lang|language|task|class|instance|"
      "placeholder|initializer|modifier|concept|trigger|prompt|response|think|thinking|delimiter|per|max|"
      "min|num|first|last|next|sort|cache|hash|label|input|target|data|dataset|metric|model|run|public|"
      "forward|backward|single)_(?:token|key|pass)$");
  if (name.size() > kLongestSecretName) return SecretName::kNo;
  const std::string words = words_of_name(name);
  if (!boost::regex_search(words, candidate) || boost::regex_search(words, of_a_model))
    return SecretName::kNo;
  // --use_auth_token takes true, the token itself, or nothing.
  if (boost::regex_search(words, is_switch)) return SecretName::kIfValueIsRandom;
  if (boost::regex_search(words, certain)) return SecretName::kYes;
  if (contains(words, "_webhook")) return SecretName::kIfValueIsAddress;
  // A variable is seldom a model's option.
  const bool is_variable = std::isupper(static_cast<unsigned char>(name.back())) != 0;
  if (words.ends_with("_token")) return is_variable ? SecretName::kYes : SecretName::kIfValueIsOpaque;
  if (!words.ends_with("_key") && !words.ends_with("_pass")) return SecretName::kNo;
  return is_variable ? SecretName::kIfValueIsOpaque : SecretName::kIfValueIsRandom;
}

// Switches, references to a variable or a file, and what manuals write where the secret is to go.
bool stands_for_no_secret(const std::string& value) {
  static const boost::regex harmless(
      R"((?i:true|false|yes|no|on|off|none|null|auto|empty|dummy)?|[-+]?\d{1,5}(?:\.\d+)?|[.*?]+|)"
      R"((?:[$`<{\[(~]|\.\.?/|--).*|.*(?:\$[{(]|\{\{|environ|getenv).*|)"
      R"(/(?![A-Za-z0-9+/]{39}$).*|.*\.(?:json|ya?ml|txt|pem|key|env|py|sh))");
  return value.size() <= kLongestSecretValue && boost::regex_match(value, harmless);
}

bool is_secret_value(SecretName kind, const std::string& value) {
  // Not words, as pad_id2 and Padding are, and not a number.
  static const boost::regex opaque(
      R"((?=.+[A-Z])(?=.*[a-z])[\w+/=.:-]{7,}|(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{12})[\w+/=.:-]+)");
  static const boost::regex random(R"((?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+=-]{24,})");
  if (kind == SecretName::kNo || stands_for_no_secret(value)) return false;
  if (kind == SecretName::kIfValueIsAddress) return contains(value, "://");
  return kind == SecretName::kYes ||
         boost::regex_match(value.substr(0, kLongestSecretValue),
                            kind == SecretName::kIfValueIsOpaque ? opaque : random);
}

// The secret is the one group of the alternative that matches.
const boost::regex& secret_shapes() {
  static const boost::regex shapes(
      R"(\b(?|((?:hf|api_org)_[A-Za-z0-9]{20,})|(gh[pousr]_[A-Za-z0-9]{20,})|(github_pat_\w{20,})|)"
      R"((glpat-[\w-]{20,})|(sk-(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{20,})|((?:AKIA|ASIA)[A-Z0-9]{16})\b|)"
      R"((AIza[\w-]{35})|(xox[abprs]-[\w-]{10,})|(wandb_v1_\w{20,})|(nvapi-[\w-]{20,})|(dapi[0-9a-f]{32})|)"
      R"((eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]+)|hooks\.slack\.com/services/([\w/]{20,})|)"
      R"(wandb login +(?:--\w+ +)*((?:local-)?[0-9A-Za-z]{20,})|Bearer +([\w.+/=-]{8,})|)"
      R"(BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([^-]+)|)"
      R"(https?://([A-Za-z0-9]{20,})@|)"
      R"([a-z][a-z0-9]{1,15}://[^\s/:@]{0,200}:([^\s/]{1,500})@(?!sha256:)))");
  return shapes;
}

// Replaces each secret that it finds with ***, and keeps a list of them.
class SecretScan {
 public:
  std::vector<Secret> found;

  void scan_whole(Json& value) {
    scan(value, "", SecretName::kNo);
    if (!secret_parameters_.empty()) scan(value, "", SecretName::kNo);
  }

  void scan_text(std::string& text) {
    // Most texts have no such name, and this is far quicker to find out.
    static const boost::regex name_end(kSecretNameEnds, boost::regex::icase);
    if (boost::regex_search(text, name_end)) scan_named(text);
    scan_shapes(text);
  }

  void scan_shapes(std::string& text) {
    text = boost::regex_replace(text, secret_shapes(), [&](const boost::smatch& match) {
      return stands_for_no_secret(match.str(1)) ? match.str() : hidden_in(match, 1, "");
    });
  }

 private:
  std::string hidden_in(const boost::smatch& match, int group, const std::string& name) {
    found.push_back({name, match.str(group)});
    return std::string(match[0].first, match[group].first) + kHiddenSecret +
           std::string(match[group].second, match[0].second);
  }

  bool is_secret(SecretName kind, const std::string& value) {
    if (kind == SecretName::kYes) {
      for (const auto& parameter : placeholders_in(value)) secret_parameters_.insert(parameter);
    }
    return is_secret_value(kind, value);
  }

  // name=value, --name value and {name: value}.
  void scan_named(std::string& text) {
    // The name's end is part of the pattern, so that an ordinary option never swallows a secret one.
    static const std::string name = R"([\w.-]{0,200}(?i:)" + kSecretNameEnds + ")";
    static const boost::regex named(
        fmt::format(R"((?|(?<![\w.-])({0})(?:=| = )|(?<![\w.-])(-{0}) +(?!-)|[{{,] *["']?({0})["']? *: *))",
                    name) +
        R"re((?|"([^"]*)"|'([^']*)'|(\{\{[^}]*\}\})|(?:\[ *["']?)?([^\s"';&|,\]}]+)))re");
    text = boost::regex_replace(text, named, [&](const boost::smatch& match) {
      return is_secret(classify_name(match.str(1)), match.str(2)) ? hidden_in(match, 2, match.str(1))
                                                                  : match.str();
    });
  }

  void scan(Json& value, const std::string& name, SecretName kind) {
    if (value.is_object()) return scan_mapping(value, name, kind);
    if (value.is_array()) return scan_list(value, name, kind);
    if (kind != SecretName::kNo && !value.is_null() && is_secret(kind, plain_text(value))) {
      found.push_back({name, plain_text(value)});
      value = kHiddenSecret;
    } else if (value.is_string()) {
      scan_text(value.get_ref<std::string&>());
    }
  }

  void scan_mapping(Json& mapping, const std::string& name, SecretName kind) {
    for (auto entry = mapping.begin(); entry != mapping.end(); ++entry) {
      const std::string& key = entry.key();
      if (key == "value" || key == "values") {
        scan(*entry, name, kind);
        continue;
      }
      // As in wandb: {key: ...}.
      const std::string full =
          (key == "key" || key == "token") && !name.empty() ? join({name, key}, ".") : key;
      scan(*entry, full, secret_parameters_.contains(key) ? SecretName::kYes : classify_name(full));
    }
  }

  // It may be a command, in which an option's value is the next word.
  void scan_list(Json& list, const std::string& name, SecretName kind) {
    std::string option;
    for (Json& item : list) {
      const std::string word = item.is_string() ? item.get<std::string>() : "";
      if (option.empty() || word.starts_with('-')) {
        scan(item, name, kind);
      } else {
        scan(item, option, classify_name(option));
      }
      option = word.starts_with('-') && !contains(word, "=") ? word : "";
    }
  }

  // Those whose placeholder stands where a secret would.
  std::set<std::string> secret_parameters_;
};

}  // namespace

std::vector<Secret> find_secrets(Json value) {
  SecretScan scan;
  scan.scan_whole(value);
  return scan.found;
}

bool names_a_secret(const std::string& name) { return classify_name(name) == SecretName::kYes; }

std::string hide_secrets(std::string text) {
  SecretScan().scan_text(text);
  return text;
}

std::string hide_tokens(std::string text) {
  SecretScan().scan_shapes(text);
  return text;
}

void Redactor::remember(const std::vector<Secret>& secrets, std::size_t shortest) {
  for (const Secret& secret : secrets) {
    if (secret.value.size() >= shortest) known_.insert(secret.value);
  }
}

void Redactor::learn(const Json& stored) {
  const std::vector<Secret> secrets = find_secrets(stored);
  has_stored_ = has_stored_ || !secrets.empty();
  remember(secrets, kShortestStoredSecret);
}

void Redactor::learn_environment() { remember(find_secrets(current_environment()), kShortestExportedSecret); }

void Redactor::learn_tokens(std::string log) {
  SecretScan scan;
  scan.scan_shapes(log);
  remember(scan.found, kShortestStoredSecret);
}

std::string Redactor::hide_in_text(std::string text) const {
  for (const std::string& secret : known_) {
    if (contains(text, secret)) boost::replace_all(text, secret, kHiddenSecret);
  }
  return has_stored_ ? hide_secrets(std::move(text)) : text;
}

void Redactor::hide_known(Json& value) const {
  if (value.is_string()) value = hide_in_text(std::move(value.get_ref<std::string&>()));
  if (!value.is_structured()) return;
  for (Json& part : value) hide_known(part);
}

Json Redactor::hide(Json value) const {
  if (has_stored_) SecretScan().scan_whole(value);
  if (!known_.empty()) hide_known(value);
  return value;
}

}  // namespace trawl
