#include "orchestrator/analysis/tables/selection.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <set>

#include "common/error.h"
#include "common/os/files.h"
#include "common/text/units.h"

namespace trawl::analysis {
namespace {

constexpr std::size_t kMostValuesSuggested = 30;

// "5m" is minutes for a time, and megabytes for anything else.
std::optional<double> quantity_for(const std::string& name, const std::string& text) {
  if (const auto number = to_number(text)) return number;
  if (text.ends_with('%')) {
    const auto percent = to_number(text.substr(0, text.size() - 1));
    return percent ? std::optional(*percent / 100) : std::nullopt;
  }
  const bool is_time = (name.ends_with("_s") && !name.ends_with("per_s")) || name.ends_with("time") ||
                       contains(name, "phase.");
  try {
    return is_time ? parse_duration(text) : static_cast<double>(parse_bytes(text));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

// Variables are text, even when they hold numbers.
std::optional<double> number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? to_number(value.get<std::string>()) : std::nullopt;
}

Json sort_value(const SortKey& key, const Json& row) {
  const Json& value = key.field.of(row);
  const auto number = number_in(value);
  return number ? Json(*number) : value;
}

struct SpooledRow {
  Json values;
  std::int64_t offset = 0;
  std::int64_t length = 0;
};

}  // namespace

Condition::Condition(const std::string& text, const Fields& fields, std::string_view option) : text_(text) {
  const std::size_t at = text.find_first_of("=!<>~");
  for (const char* relation : {"==", "!=", "<=", ">=", "=", "<", ">", "~"}) {
    if (at != std::string::npos && relation_.empty() && text.substr(at).starts_with(relation))
      relation_ = relation;
  }
  if (relation_.empty() || at == 0) {
    throw BadInput(fmt::format(
        "trawl: {} '{}' is not a condition; write it like gpu=a100 or 'batch_size>=128', in quotes if it has "
        "< or >",
        option, text));
  }
  field_ = fields.find(trim(text.substr(0, at)), option);
  wanted_ = trim(text.substr(at + relation_.size()));
  Strings parts = names_in({wanted_});
  parts.insert(parts.begin(), wanted_);
  for (const auto& part : parts) choices_.emplace_back(part, quantity_for(field_.name, part));
  if (contains("<>", relation_.substr(0, 1)) && !choices_[0].second) {
    throw BadInput(fmt::format("trawl: {} '{}' needs a number after {}, such as 128, 40G, 5m or 80%", option,
                               text, relation_));
  }
}

bool Condition::equals(const Json& value) const {
  if (value.is_null() || value.empty()) return wanted_.empty();
  if (value.is_array() && std::ranges::any_of(value, [&](const Json& item) { return equals(item); }))
    return true;
  return std::ranges::any_of(choices_, [&](const auto& choice) {
    return plain_text(value) == choice.first || (choice.second && number_in(value) == choice.second);
  });
}

bool Condition::holds(const Json& row) const {
  const Json& value = field_.of(row);
  if (relation_[0] == '=' || relation_[0] == '!') return equals(value) == (relation_[0] == '=');
  if (relation_ == "~")
    return !value.is_null() && contains(lower_case(plain_text(value)), lower_case(wanted_));
  const auto number = number_in(value);
  if (!number) return false;
  if (number == choices_[0].second) return relation_.ends_with('=');
  return (number < choices_[0].second) == (relation_[0] == '<');
}

std::optional<std::string> Condition::explain_if_unmet(const RowSource& rows) const {
  bool met = false;
  std::set<std::string> values;
  rows([&](const Json& row) {
    met = met || holds(row);
    if (const Json& value = field_.of(row); !value.is_null() && values.size() <= kMostValuesSuggested)
      values.insert(plain_text(value));
  });
  if (met) return std::nullopt;
  const bool can_suggest = relation_[0] == '=' && !values.empty() && values.size() <= kMostValuesSuggested;
  return fmt::format("no row has {}{}", text_,
                     can_suggest ? "; " + suggest(wanted_, {values.begin(), values.end()}) : "");
}

Conditions read_conditions(const Strings& texts, const Fields& fields, std::string_view option) {
  Conditions conditions;
  for (const auto& text : texts) conditions.emplace_back(text, fields, option);
  return conditions;
}

bool meets(const Json& row, const Conditions& conditions) {
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(row); });
}

RowSource filtered(RowSource rows, Conditions conditions) {
  return [rows = std::move(rows), conditions = std::move(conditions)](const RowVisitor& visit) {
    rows([&](const Json& row) {
      if (meets(row, conditions)) visit(row);
    });
  };
}

TrialSource filtered(TrialSource trials, Conditions conditions) {
  if (conditions.empty()) return trials;
  return [trials = std::move(trials), conditions = std::move(conditions)](const store::TrialVisitor& visit) {
    trials([&](const store::Trial& trial) {
      if (meets(trial, conditions)) visit(trial);
    });
  };
}

std::vector<SortKey> read_sort_keys(const Strings& lists, const Fields& fields) {
  std::vector<SortKey> keys;
  for (const auto& name : names_in(lists)) {
    const bool descending = name.starts_with('-');
    keys.push_back({fields.find(name.substr(descending ? 1 : 0), "--sort"), descending});
  }
  return keys;
}

RowSource sorted(RowSource rows, std::vector<SortKey> keys) {
  if (keys.empty()) return rows;
  return [rows = std::move(rows), keys = std::move(keys)](const RowVisitor& visit) {
    // It has no name from the start, because a reader such as `head` may end this process at any moment.
    File spool(fs::temp_directory_path() / (".trawl-" + random_name(10)), O_RDWR | O_CREAT | O_EXCL, 0600);
    fs::remove(spool.path());
    std::vector<SpooledRow> spooled;
    std::int64_t end = 0;
    rows([&](const Json& row) {
      std::string text = dump(row);
      SpooledRow& entry = spooled.emplace_back(SpooledRow{Json::array(), end, std::ssize(text)});
      for (const SortKey& key : keys) entry.values.push_back(sort_value(key, row));
      entry.values.push_back(static_cast<int>(row.value("mode", Mode::kTrain)));
      end += entry.length;
      spool.write(text);
    });
    std::ranges::stable_sort(spooled, [&](const SpooledRow& left, const SpooledRow& right) {
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (keys[i].field.is_measured() && left.values.back() != right.values.back())
          return left.values.back() < right.values.back();
        const Json &one = left.values[i], &other = right.values[i];
        if (one == other) continue;
        if (one.is_null() || other.is_null()) return other.is_null();
        return keys[i].descending ? other < one : one < other;
      }
      return false;
    });
    for (const SpooledRow& entry : spooled) visit(Json::parse(spool.read(entry.offset, entry.length)));
  };
}

}  // namespace trawl::analysis
