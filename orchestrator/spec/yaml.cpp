// Reads YAML into a Node tree, and names the slips that editors and word processors cause.
#include <fcntl.h>
#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <cstring>
#include <fstream>
#include <set>

#include "common/units.h"
#include "orchestrator/spec/document.h"

namespace trawl::spec {
namespace {

constexpr std::int64_t kLargestFile = 4 * kMebibyte;
// Counted after aliases are expanded.
constexpr int kMostValues = 500'000;
constexpr int kDeepestNesting = 32;
constexpr const char* kNoBreakSpace = "there is a no-break space here; replace it with an ordinary space";

Origin at_mark(Origin origin, const YAML::Mark& mark) {
  // Text from the command line has no lines worth naming.
  if (origin.line != 0 && !mark.is_null()) {
    origin.line = mark.line + 1;
    origin.column = mark.column + 1;
  }
  return origin;
}

void check_text(const Node& node) {
  const std::string& text = node.scalar;
  try {
    Json(text).dump();
  } catch (const Json::type_error&) {
    node.fail("this is not UTF-8 text; save the file as UTF-8");
  }
  if (text.find('\0') != std::string::npos) node.fail("text cannot hold a NUL character");
  if (node.quoted) return;
  for (const char* quote : {"“", "”", "‘", "’", "„", "«"}) {
    if (text.starts_with(quote))
      node.fail(fmt::format("{} is a curly quote, which YAML keeps as text; use \" or '", quote));
  }
  if (contains(text, "\u00a0")) node.fail(kNoBreakSpace);
}

class Converter {
 public:
  Node convert(const YAML::Node& yaml, const Origin& parent, int depth) {
    Node node{.origin = yaml.IsNull() ? parent : at_mark(parent, yaml.Mark())};
    if (depth > kDeepestNesting)
      node.fail(fmt::format("this is nested deeper than the limit of {}", kDeepestNesting));
    bytes_ += std::ssize(yaml.Scalar());
    if (++values_ > kMostValues || bytes_ > 4 * kLargestFile) {
      node.fail(fmt::format("with its aliases expanded, the file is above the limit of {} values or {}",
                            kMostValues, format_bytes(4 * kLargestFile)));
    }
    if (yaml.IsScalar()) {
      node.kind = Node::Kind::kScalar;
      node.scalar = yaml.Scalar();
      node.quoted = yaml.Tag() == "!" || yaml.Tag().ends_with(":str");
      check_text(node);
    } else if (yaml.IsSequence()) {
      node.kind = Node::Kind::kList;
      for (const auto& item : yaml) node.items.push_back(convert(item, node.origin, depth + 1));
    } else if (yaml.IsMap()) {
      fill_map(node, yaml, depth + 1);
    }
    return node;
  }

 private:
  void fill_map(Node& node, const YAML::Node& yaml, int depth) {
    node.kind = Node::Kind::kMap;
    std::vector<Node> merged;
    std::set<std::string> seen;
    for (const auto& pair : yaml) {
      Node key = convert(pair.first, node.origin, depth);
      if (key.is_map())
        node.fail("YAML reads {{...}} as a mapping; put a value that starts with it in quotes");
      Node value = convert(pair.second, key.origin, depth);
      if (!seen.insert(key.text()).second) key.fail(fmt::format("'{}' is given twice; keep one", key.scalar));
      if (key.scalar == "<<") {
        merged = value.list();
      } else {
        node.keys.push_back(std::move(key));
        node.items.push_back(std::move(value));
      }
    }
    for (const Node& other : merged) {
      if (!other.is_map()) other.fail("<< takes a mapping");
      for (std::size_t i = 0; i < other.keys.size(); ++i) {
        if (seen.insert(other.keys[i].scalar).second) node.entry(other.keys[i]) = other.items[i];
      }
    }
  }

  int values_ = 0;
  std::int64_t bytes_ = 0;
};

// yaml-cpp's own message for these points at a later line, and does not name the cause.
void name_invisible_slip(const Strings& lines, Origin origin) {
  for (const auto& line : lines) {
    const auto refuse = [&](std::size_t column, const char* cause) {
      if (column == std::string::npos || trim(line).empty()) return;
      origin.column = static_cast<int>(column) + 1;
      throw BadInput(origin.locate(cause));
    };
    if (line.starts_with("```")) refuse(0, "this is a Markdown fence, not YAML; remove the line");
    if (line.find('\t') == line.find_first_not_of(' '))
      refuse(line.find('\t'), "this line is indented with a tab; YAML needs ordinary spaces");
    refuse(line.find("\u00a0"), kNoBreakSpace);
    refuse(trim(line).find('\r'),
           "lines end in a bare carriage return; save the file with Unix or Windows line ends");
    if (origin.line != 0) ++origin.line;
  }
}

std::vector<YAML::Node> parse_yaml(const std::string& text, const Origin& origin) {
  try {
    return YAML::LoadAll(text);
  } catch (const YAML::DeepRecursion& error) {
    throw BadInput(at_mark(origin, error.mark)
                       .locate(fmt::format("this is nested deeper than the limit of {}", kDeepestNesting)));
  } catch (const YAML::Exception& error) {
    const Strings lines = split(text, '\n');
    name_invisible_slip(lines, origin);
    const bool has_braces =
        error.mark.line >= 0 && error.mark.line < std::ssize(lines) && contains(lines[error.mark.line], "{{");
    const char* advice = has_braces ? "put each value that holds {{...}} in quotes"
                                    : "check indentation, brackets and quotes here and just above";
    throw BadInput(at_mark(origin, error.mark)
                       .locate(fmt::format("this is not valid YAML ({}); {}", error.msg, advice)));
  }
}

}  // namespace

Node parse_document(const std::string& text, const Origin& origin) {
  std::optional<Node> document;
  for (const auto& yaml : parse_yaml(text, origin)) {
    if (yaml.IsNull()) continue;
    Node node = Converter().convert(yaml, origin, 0);
    if (document) node.fail("a second YAML document starts here; keep one in each file");
    document = std::move(node);
  }
  // With bare carriage returns, a first comment swallows the whole file.
  if (!document) name_invisible_slip(split(text, '\n'), origin);
  return document.value_or(Node{.origin = origin});
}

Node load_document(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    throw BadInput(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  if (file.gcount() > kLargestFile) {
    throw BadInput(fmt::format("{} is above the limit of {}; use ranges for long lists", path.string(),
                               format_bytes(kLargestFile)));
  }
  text.resize(file.gcount());
  return parse_document(text, {path.string(), fs::absolute(path).parent_path(), 1, 1});
}

}  // namespace trawl::spec
