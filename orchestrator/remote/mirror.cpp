#include "orchestrator/remote/mirror.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/records/journal.h"
#include "common/text/units.h"
#include "orchestrator/store/requests.h"

namespace trawl::remote {
namespace {

constexpr double kLongestPause = 30 * kMinute;

fs::path connection_error_file(const store::SweepFolder& folder, const std::string& cluster) {
  return folder.cluster(cluster) / "outage.json";
}

// A journal's bytes never change, so two controllers that both do this write the same.
void take_part(const fs::path& journals, const Json& part) {
  const fs::path path = journals / fs::path(part.at("name").get<std::string>()).filename();
  if (part["seal"].is_number()) store::SweepFolder::seal(path, part["seal"]);
  File file(path, O_WRONLY | O_CREAT);
  if (::lseek(file.descriptor(), part.at("from").get<off_t>(), SEEK_SET) < 0)
    throw_system_error("write", path);
  std::string text = part.at("text");
  file.write(text);
  file.sync();
}

}  // namespace

std::optional<ConnectionError> read_connection_error(const store::SweepFolder& folder,
                                                     const std::string& cluster) {
  try {
    return Json::parse(read_file(connection_error_file(folder, cluster))).get<ConnectionError>();
  } catch (const Failure&) {
    return std::nullopt;
  }
}

void Mirror::exchange_if_due() {
  const Json requests = store::read_requests(folder_);
  if (steady_time() < next_exchange_ && requests == requests_sent_) return;
  requests_sent_ = requests;
  next_exchange_ = steady_time() + site_.poll_interval;
  if (const auto connection_error = read_connection_error(folder_, site_.name)) {
    const bool pause_is_over = connection_error->next_try && wall_time() >= *connection_error->next_try;
    if (!pause_is_over && !(connection_error->needs_login && ssh_.is_connected())) return;
  }
  try {
    exchange(false);
  } catch (const NoConnection& failure) {
    record_connection_error(failure.what(), true, failure.refused);
  } catch (const Failure& failure) {
    record_connection_error(failure.what(), false, false);
  }
}

void Mirror::log_in() { exchange(true); }

void Mirror::exchange(bool may_ask) {
  const TemporaryFolder scratch;
  const fs::path question_file = scratch.path() / "question.json";
  Json question = {
      {"requests", store::read_requests(folder_)}, {"have", Json::object()}, {"sealed", Json::array()}};
  for (const auto& journal : folder_.list_journals(site_.name)) {
    // Up to the last whole record, in case a copy was cut short.
    auto& whole = whole_bytes_[journal.path.filename()];
    whole = end_of_whole_records(journal.path, whole);
    question["have"][journal.path.filename()] = whole;
    if (journal.seal) question["sealed"].push_back(journal.path.filename());
  }
  write_file(question_file, dump(question));
  const CommandResult result =
      ssh_.run({fmt::format(R"("$store/sweeps/{0}/trawl" mirror --store "$store" {0})", folder_.id()),
                question_file, may_ask, may_ask ? 10 * kMinute : 2 * kMinute});
  const Json answer = Json::parse(result.output, nullptr, false);
  if (!result.succeeded() || !answer.is_object())
    throw Failure(fmt::format("on {}: {}", site_.name, result.error_message()));
  for (const Json& part : answer.at("parts")) take_part(folder_.journals(site_.name), part);
  fs::remove(connection_error_file(folder_, site_.name));
}

// The pause is as long as the outage has been, so it doubles with each try.
void Mirror::record_connection_error(const std::string& message, bool needs_login, bool refused) const {
  const double now = wall_time();
  const auto earlier = read_connection_error(folder_, site_.name);
  ConnectionError connection_error{message, needs_login, earlier ? earlier->since : now};
  if (!refused)
    connection_error.next_try =
        now + std::max(site_.poll_interval, std::min(kLongestPause, now - connection_error.since));
  replace_file(connection_error_file(folder_, site_.name), dump(Json(connection_error)));
}

Json answer_mirror(const store::SweepFolder& folder, const Json& question) {
  Json parts = Json::array();
  const auto journals = folder.list_journals(folder.cluster_names().at(0));
  // The controllers' are read first: once they say that the sweep is over, the runners' are complete.
  for (const auto& journal : journals) {
    const std::string name = journal.path.filename();
    const std::int64_t from = question.at("have").value(name, std::int64_t{0});
    const std::int64_t to = end_of_whole_records(journal.path, from, journal.seal);
    const bool has_new_seal = journal.seal && !is_one_of(Json(name), question.at("sealed"));
    if (to == from && !has_new_seal) continue;
    Json part = {
        {"name", name}, {"from", from}, {"text", File(journal.path, O_RDONLY).read(from, to - from)}};
    write_field(part, "seal", journal.seal);
    parts.push_back(std::move(part));
  }
  // The asker takes them in this order, so it too has the results before it learns of the end.
  std::stable_partition(parts.begin(), parts.end(), [](const Json& part) {
    return !part["name"].get<std::string>().starts_with("controller-");
  });
  return {{"parts", parts}};
}

}  // namespace trawl::remote
