#include "orchestrator/publish/tensorboard.h"

#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/analysis/results/catalogue.h"
#include "orchestrator/publish/event_file.h"
#include "orchestrator/publish/names.h"

namespace trawl::publish {
namespace {

// Files are named events.out.tfevents.SECONDS.trawl.RESULT.
constexpr std::string_view kEventFilePrefix = "events.out.tfevents.";
constexpr std::string_view kEventFileWriter = ".trawl.";

// TensorBoard shows the tags that share what is before the slash as one section.
std::string tag_of_figure(const std::string& name) {
  constexpr std::string_view kPhase = "phase.";
  if (name.starts_with(kPhase)) return "phase/" + name.substr(kPhase.size());
  const auto known =
      std::ranges::find(analysis::known_measurements(), name, &analysis::MeasurementInfo::name);
  return (known == analysis::known_measurements().end() ? "trial" : known->group) + "/" + name;
}

std::string events_of(const Run& run) {
  Json hyperparameters = run.fields;
  for (const auto& [name, value] : run.settings.items())
    hyperparameters[run.fields.contains(name) ? "params." + name : name] = value;
  Measurements figures;
  for (const auto& [name, value] : run.figures) figures[tag_of_figure(name)] = value;

  EventFile file(run.started);
  file.add_session_start(run.started, run.key, hyperparameters);
  std::int64_t step = 0;
  for (const Reading& reading : run.readings)
    file.add_scalars(run.started + reading.seconds, step++, reading.values);
  file.add_scalars(run.ended, 0, figures);
  file.add_session_end(run.ended, run.ending == Ending::kMeasured);
  return file.bytes();
}

class Tensorboard : public Tracker {
 public:
  explicit Tensorboard(fs::path folder) : folder_(std::move(folder)) {}

  void open() override { make_folder(folder_); }

  Copies copies_of(const Run& run) override {
    Copies copies;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder_of(run), absent)) {
      const std::string name = entry.path().filename();
      if (!name.starts_with(kEventFilePrefix) || !contains(name, kEventFileWriter)) continue;
      // A file appears whole, and holds none of the details.
      copies.push_back(
          {entry.path(), std::llround(to_number(split(name, '.').back()).value_or(0)), run.digest()});
    }
    return copies;
  }

  void remove(const Copy& copy) override { fs::remove(copy.handle); }

  void write(const Run& run, const Copy* /*begun*/) override {
    const fs::path folder = folder_of(run);
    make_folder(folder);
    replace_file(
        folder / fmt::format("{}{}{}{}", kEventFilePrefix, run.result / 1000, kEventFileWriter, run.result),
        events_of(run));
  }

  Links finish() override { return {folder_}; }

 private:
  static void make_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) throw Failure(fmt::format("cannot create {}: {}", folder.string(), error.message()));
  }

  fs::path folder_of(const Run& run) const {
    fs::path folder = folder_;
    for (const char* name : {"sweep", "stage", "cluster", "gpu"}) folder /= plain_name(run.field(name));
    return folder / run.key;
  }

  fs::path folder_;
};

}  // namespace

std::unique_ptr<Tracker> make_tensorboard(const fs::path& folder) {
  if (folder.empty() || (fs::exists(folder) && !fs::is_directory(folder)))
    throw BadInput(fmt::format("trawl: --tensorboard needs a folder, and '{}' is not one", folder.string()));
  return std::make_unique<Tensorboard>(fs::absolute(folder));
}

}  // namespace trawl::publish
