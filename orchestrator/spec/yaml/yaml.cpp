// Reads YAML into a Node tree, and names the slips that editors and word processors cause.
#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <set>
#include <sstream>

#include "common/error.h"
#include "common/text/secrets.h"
#include "common/text/units.h"
#include "orchestrator/spec/values/hydra_values.h"
#include "orchestrator/spec/yaml/document.h"
#include "orchestrator/spec/yaml/pasted_text.h"
#include "orchestrator/spec/yaml/text_file.h"

namespace trawl::spec {
namespace {

constexpr std::int64_t kLargestFile = kMebibyte;
// These are counted after aliases are expanded.
constexpr int kMostValues = 200'000;
constexpr std::int64_t kMostText = 4 * kMebibyte;
constexpr std::size_t kMostKeys = 1000;

Origin at_mark(Origin origin, const YAML::Mark& mark) {
  // Text from the command line has no lines worth naming.
  if (origin.line != 0 && !mark.is_null()) {
    origin.line = mark.line + 1;
    origin.column = mark.column + 1;
  }
  return origin;
}

void check_extent(const Origin& origin, int depth, int values, std::int64_t bytes) {
  if (depth > kDeepestNesting)
    throw BadInput(origin.locate(fmt::format("this is nested deeper than the limit of {}", kDeepestNesting)));
  if (values > kMostValues || bytes > kMostText) {
    throw BadInput(origin.locate(
        fmt::format("with its aliases expanded, the file is above the limit of {} values or {} of text",
                    format_figure(kMostValues), format_bytes(kMostText))));
  }
}

// A pass that keeps nothing, since yaml-cpp builds its tree with no limit.
class SizeCheck : public YAML::EventHandler {
 public:
  explicit SizeCheck(Origin origin) : origin_(std::move(origin)) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp finds empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "this belongs to no list or mapping");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override { count(mark); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t) override { count(mark); }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override {
    count(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    enter(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    enter(mark);
  }
  void OnSequenceEnd() override { --depth_; }
  void OnMapEnd() override { --depth_; }

 private:
  void count(const YAML::Mark& mark) { check_extent(at_mark(origin_, mark), depth_, ++values_, 0); }
  void enter(const YAML::Mark& mark) {
    count(mark);
    ++depth_;
  }

  Origin origin_;
  int document_start_ = -1;
  int depth_ = 0;
  int values_ = 0;
};

void check_text(const Node& node) {
  if (const auto reason = encoding_error(node.scalar)) node.fail(*reason);
  if (const auto found = node.quoted ? std::nullopt : find_look_alike(node.scalar))
    node.fail(found->cause + " (if it is meant, put the value in straight quotes)");
}

// Between brackets or braces, YAML cuts range(2,6) in two at its comma.
class CutCallFinder {
 public:
  explicit CutCallFinder(const YAML::Node& collection)
      : is_flow_(collection.Style() == YAML::EmitterStyle::Flow) {}

  // Takes each item in turn. Throws BadInput at the one that closes a call.
  void add(const Node& piece) {
    const auto opened =
        piece.quoted ? 0 : std::ranges::count(piece.scalar, '(') - std::ranges::count(piece.scalar, ')');
    if (unclosed_ > 0) {
      call_.scalar += "," + (piece.quoted || piece.is_list() ? piece.as_yaml() : piece.scalar);
    } else if (is_flow_ && opened > 0 && !piece.scalar.starts_with('(')) {
      call_ = piece;
    } else {
      return;
    }
    if ((unclosed_ += opened) > 0) return;
    call_.fail(fmt::format(
        "between brackets or braces, a comma cuts {} in pieces; {}", hide_secrets(call_.scalar),
        is_hydra_call(call_.scalar) ? "write its values as one list: " + respell_hydra_sweep(call_)
                                    : "put it in quotes"));
  }

 private:
  bool is_flow_;
  Node call_;
  std::ptrdiff_t unclosed_ = 0;
};

class Converter {
 public:
  Node convert(const YAML::Node& yaml, const Origin& parent, int depth) {
    Node node{.origin = yaml.IsNull() ? parent : at_mark(parent, yaml.Mark())};
    bytes_ += std::ssize(yaml.Scalar());
    check_extent(node.origin, depth, ++values_, bytes_);
    if (yaml.IsScalar()) {
      node.kind = Node::Kind::kScalar;
      node.scalar = yaml.Scalar();
      node.quoted = yaml.Tag() == "!" || yaml.Tag().ends_with(":str");
      check_text(node);
    } else if (yaml.IsSequence()) {
      node.kind = Node::Kind::kList;
      CutCallFinder pieces(yaml);
      for (const auto& item : yaml)
        pieces.add(node.items.emplace_back(convert(item, node.origin, depth + 1)));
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
    const auto add = [&](Node key, Node value) {
      if (node.keys.size() == kMostKeys)
        node.fail(fmt::format("this mapping is above the limit of {} keys", format_figure(kMostKeys)));
      node.keys.push_back(std::move(key));
      node.items.push_back(std::move(value));
    };
    CutCallFinder pieces(yaml);
    for (const auto& pair : yaml) {
      Node key = convert(pair.first, node.origin, depth);
      if (key.is_map())
        node.fail("YAML reads {{...}} as a mapping; put a value that starts with it in quotes");
      Node value = convert(pair.second, key.origin, depth);
      pieces.add(value.is_null() ? key : value);
      if (!seen.insert(key.text()).second) key.fail(fmt::format("'{}' is given twice; keep one", key.scalar));
      if (key.scalar == "<<") {
        merged = value.list();
      } else {
        add(std::move(key), std::move(value));
      }
    }
    for (const Node& other : merged) {
      if (!other.is_map()) other.fail("<< takes a mapping");
      for (std::size_t i = 0; i < other.keys.size(); ++i) {
        if (seen.insert(other.keys[i].scalar).second) add(other.keys[i], other.items[i]);
      }
    }
  }

  int values_ = 0;
  std::int64_t bytes_ = 0;
};

// yaml-cpp's own message for these points at a later line, and does not name the cause.
void name_invisible_slip(const Strings& lines, Origin origin) {
  for (const auto& line : lines) {
    const auto refuse = [&](std::size_t column, const std::string& cause) {
      if (column == std::string::npos || trim(line).empty()) return;
      origin.column = static_cast<int>(column) + 1;
      throw BadInput(origin.locate(cause));
    };
    if (line.starts_with("```")) refuse(0, "this is a Markdown fence, not YAML; remove the line");
    if (line.starts_with("{\\rtf")) refuse(0, "this is rich text; save the file as plain text");
    if (line.find('\t') == line.find_first_not_of(' '))
      refuse(line.find('\t'), "this line is indented with a tab; YAML needs ordinary spaces");
    if (const auto found = find_look_alike(line); found && line.find_first_of("#\"'") > found->offset)
      refuse(found->offset, found->cause);
    if (origin.line != 0) ++origin.line;
  }
}

// Some releases of yaml-cpp take a bare carriage return for text. In UTF-16, a NUL is beside each.
void check_line_ends(const std::string& text, Origin origin) {
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] == '\n' || (text[at + 1] == '\0' && at + 1 < text.size())) continue;
    YAML::Mark mark;
    mark.line = static_cast<int>(std::ranges::count(text.substr(0, at), '\n'));
    mark.column = static_cast<int>(at - (text.rfind('\n', at) + 1));
    throw BadInput(
        at_mark(std::move(origin), mark)
            .locate(
                "this line ends in a bare carriage return; save the file with Unix or Windows line ends"));
  }
}

// JSON writes a character beyond U+FFFF as two escapes, which yaml-cpp refuses.
std::string join_surrogate_pairs(std::string_view json) {
  std::string joined;
  for (auto escape = json.find('\\'); escape != std::string_view::npos; escape = json.find('\\')) {
    const bool is_pair =
        is_one_of(lower_case(json.substr(escape + 1, 3)), Strings{"ud8", "ud9", "uda", "udb"});
    const std::string typed(json.substr(escape, is_pair ? 12 : 2));
    joined.append(json.substr(0, escape))
        .append(is_pair ? Json::parse('"' + typed + '"').get<std::string>() : typed);
    json.remove_prefix(escape + typed.size());
  }
  return joined.append(json);
}

const char* advice_on(const YAML::Exception& error, const Strings& lines) {
  if (error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE))
    return R"(YAML has no surrogate pairs, so write the character itself, or like \U0001F600)";
  if (error.mark.line >= 0 && error.mark.line < std::ssize(lines) && contains(lines[error.mark.line], "{{"))
    return "put each value that holds {{...}} in quotes";
  return "check indentation, brackets and quotes here and just above";
}

std::vector<YAML::Node> parse_yaml(const std::string& text, const Origin& origin) {
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (SizeCheck size_check(origin); parser.HandleNextDocument(size_check);) {
    }
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    const Strings lines = split(text, '\n');
    name_invisible_slip(lines, origin);
    throw BadInput(
        at_mark(origin, error.mark)
            .locate(fmt::format("this is not valid YAML ({}); {}", error.msg, advice_on(error, lines))));
  }
}

}  // namespace

Node parse_document(const std::string& text, const Origin& origin) {
  check_line_ends(text, origin);
  std::optional<Node> document;
  for (const auto& yaml : parse_yaml(Json::accept(text) ? join_surrogate_pairs(text) : text, origin)) {
    if (yaml.IsNull()) continue;
    Node node = Converter().convert(yaml, origin, 0);
    if (document) node.fail("a second YAML document starts here; keep one in each file");
    document = std::move(node);
  }
  return document.value_or(Node{.origin = origin});
}

Node load_document(const fs::path& path) {
  const std::string text = read_written_file(path, "a sweep or site file", kLargestFile);
  return parse_document(text, {path.string(), fs::absolute(path).parent_path(), 1, 1});
}

}  // namespace trawl::spec
