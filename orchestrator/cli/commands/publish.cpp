#include <fmt/format.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/text/units.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/lease.h"
#include "orchestrator/publish/mlflow.h"
#include "orchestrator/publish/tensorboard.h"
#include "orchestrator/publish/wandb.h"

namespace trawl::cli {
namespace {

constexpr double kUsualPublishPatience = 10 * kMinute;
constexpr double kPublishProgressInterval = 10;

struct PublishTarget {
  const char* option;
  const char* title;
  std::unique_ptr<publish::Tracker> tracker;
};

// As --json prints it.
struct Publication : publish::Tally {
  std::string target;
  std::optional<std::string> location;
  std::optional<std::string> report;
  // The trials that have yet to end.
  std::optional<std::int64_t> unfinished;
  std::optional<std::string> error;

  TRAWL_JSON(Publication, added, updated, unchanged, target, location, report, unfinished, error)
};

void tell_of_publishing(const char* title, const std::string& notice) {
  fmt::print(stderr, "trawl: {}: {}\n", title, notice);
}

void check_publish_options(const Arguments& arguments) {
  if (!arguments.has("tensorboard") && !arguments.has("mlflow") && !arguments.has("wandb"))
    throw BadInput("trawl: say where to publish: --tensorboard DIR, --mlflow or --wandb");
  for (const auto& [option, target] :
       {std::pair{"experiment", "mlflow"}, {"project", "wandb"}, {"entity", "wandb"}}) {
    if (arguments.has(option) && !arguments.has(target))
      throw BadInput(fmt::format("trawl: --{} goes with --{}", option, target));
  }
  if (contains(arguments.first().value_or(""), "://"))
    throw BadInput("trawl: a server's address goes in MLFLOW_TRACKING_URI or WANDB_BASE_URL");
}

std::vector<PublishTarget> choose_publish_targets(const Arguments& arguments, const spec::Sweep& sweep) {
  const double patience = arguments.parsed("retry-for", parse_duration).value_or(kUsualPublishPatience);
  const auto retries = [&](const char* title) {
    return publish::RetryPolicy{patience,
                                [title](const std::string& notice) { tell_of_publishing(title, notice); }};
  };
  std::vector<PublishTarget> targets;
  if (const auto folder = arguments.value("tensorboard"))
    targets.push_back({"tensorboard", "TensorBoard", publish::make_tensorboard(*folder)});
  if (arguments.has("mlflow"))
    targets.push_back(
        {"mlflow", "MLflow", publish::make_mlflow(sweep, arguments.value("experiment"), retries("MLflow"))});
  if (arguments.has("wandb")) {
    auto api =
        publish::WandbApi::configure(arguments.value("entity"), arguments.value("project"), retries("W&B"));
    targets.push_back({"wandb", "W&B", publish::make_wandb(sweep, std::move(api))});
  }
  return targets;
}

// Two at once would both find a run missing, and both make it. A store that is only readable goes unguarded.
std::optional<control::Lease> take_publishing_lease(const store::SweepFolder& sweep) {
  const fs::path folder = sweep.path() / "publishing";
  std::error_code unwritable;
  fs::create_directory(folder, unwritable);
  if (::access(folder.c_str(), W_OK) != 0) return std::nullopt;
  if (auto lease = control::Lease::acquire(folder)) return lease;
  const auto holder = control::Lease::holder(folder);
  throw Failure(fmt::format("sweep {} is being published already{}", sweep.id(),
                            holder ? fmt::format(", by process {} on {}", holder->pid, holder->host) : ""));
}

Publication publish_to(const PublishTarget& target, const store::Database& database, const spec::Sweep& sweep,
                       const std::optional<control::Lease>& lease) {
  Publication outcome{.target = target.option};
  double told = steady_time();
  try {
    target.tracker->open();
    outcome.unfinished = publish::each_run(database, sweep, [&](const publish::Run& run) {
      if (lease) lease->renew();
      publish::bring_up_to_date(*target.tracker, run, outcome);
      if (steady_time() < told + kPublishProgressInterval) return;
      told = steady_time();
      tell_of_publishing(target.title, counted(outcome.total(), "run") + " so far");
    });
    const publish::Links links = target.tracker->finish();
    outcome.location = links.runs;
    outcome.report = links.report;
  } catch (const control::LeaseLost&) {
    throw Failure("another 'trawl publish' has taken over the sweep");
  } catch (const Json::exception& error) {
    outcome.error = fmt::format("an answer was not as expected ({})", error.what());
  } catch (const std::runtime_error& error) {
    outcome.error = error.what();
  }

  return outcome;
}

void print_publication(const char* title, const Publication& outcome) {
  fmt::print("{}: {} added, {} updated, {} unchanged{}\n", title, counted(outcome.added, "run"),
             outcome.updated, outcome.unchanged, outcome.error ? ", and then it failed" : "");
  for (const auto& link : {outcome.location, outcome.report}) {
    if (link) fmt::print("  {}\n", *link);
  }
}

int run_publish(const Arguments& arguments) {
  check_publish_options(arguments);
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  const std::vector<PublishTarget> targets = choose_publish_targets(arguments, sweep.spec);
  const auto lease = take_publishing_lease(sweep.folder);
  // Reading trawl.db all the while would keep other commands from bringing it up to date.
  const store::Database database = sweep.database.scratch_copy();

  std::vector<Publication> outcomes;
  int status = kSuccess;
  std::int64_t unfinished = 0;
  for (const PublishTarget& target : targets) {
    const Publication& outcome = outcomes.emplace_back(publish_to(target, database, sweep.spec, lease));
    if (!arguments.has("json")) print_publication(target.title, outcome);
    unfinished = outcome.unfinished.value_or(unfinished);
    if (!outcome.error) continue;
    tell_of_publishing(target.title, *outcome.error);
    status = kFailure;
  }
  if (lease) lease->release();
  if (arguments.has("json")) {
    print_json(outcomes);
  } else if (unfinished > 0) {
    fmt::print("{} yet to end; publish again later\n", counted(unfinished, "trial"));
  }
  return status;
}

}  // namespace

CommandSpec publish_command() {
  return {
      "publish",
      "[SWEEP]",
      "send the trials to TensorBoard, MLflow or Weights & Biases",
      "Makes a run for each trial that has ended, and sends only what is not there yet. Servers and keys\n"
      "are those of each tool's own client: MLFLOW_TRACKING_URI, MLFLOW_TRACKING_TOKEN, WANDB_BASE_URL,\n"
      "WANDB_API_KEY, ~/.netrc and so on.",
      {{"tensorboard", "DIR", "write event files under this folder"},
       {"mlflow", nullptr, "send to the server at $MLFLOW_TRACKING_URI"},
       {"experiment", "NAME", "MLflow's experiment; by default $MLFLOW_EXPERIMENT_NAME, else trawl"},
       {"wandb", nullptr, "send to Weights & Biases, and make a report there"},
       {"project", "NAME", "W&B's project; by default $WANDB_PROJECT, else trawl"},
       {"entity", "NAME", "W&B's user or team; by default $WANDB_ENTITY, else your key's"},
       {"retry-for", "TIME", "how long to keep trying one request; by default 10m"},
       kJsonOption},
      run_publish};
}

}  // namespace trawl::cli
