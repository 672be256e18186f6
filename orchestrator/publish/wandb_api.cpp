#include "orchestrator/publish/wandb_api.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "common/os/files.h"
#include "common/os/paths.h"
#include "common/os/subprocess.h"
#include "orchestrator/publish/names.h"
#include "orchestrator/publish/run.h"

namespace trawl::publish {
namespace {

constexpr const char* kHostedWandb = "https://api.wandb.ai";
constexpr const char* kUsualProject = "trawl";
constexpr std::size_t kLongestWandbName = 128;

constexpr const char* kViewerQuery = "query Viewer { viewer { entity } }";
constexpr const char* kRunsQuery = R"(
query Runs($project: String!, $entity: String!, $cursor: String, $filters: JSONString) {
  project(name: $project, entityName: $entity) {
    runs(filters: $filters, after: $cursor, first: 100) {
      edges { node { id name config summaryMetrics historyLineCount } }
      pageInfo { endCursor hasNextPage } } } })";
constexpr const char* kUpsertRun = R"(
mutation UpsertBucket($name: String, $project: String, $entity: String, $groupName: String, $jobType: String,
                      $displayName: String, $commit: String, $host: String, $config: JSONString) {
  upsertBucket(input: {name: $name, modelName: $project, entityName: $entity, groupName: $groupName,
                       jobType: $jobType, displayName: $displayName, commit: $commit, host: $host, config: $config}) {
    bucket { project { name entity { name } } historyLineCount } } })";
constexpr const char* kDeleteRun =
    "mutation DeleteRun($id: ID!) { deleteRun(input: {id: $id}) { clientMutationId } }";
constexpr const char* kReportsQuery = R"(
query ProjectViews($project: String!, $entity: String!, $cursor: String) {
  project(name: $project, entityName: $entity) {
    allViews(viewType: "runs", first: 50, after: $cursor) {
      edges { node { id name description } }
      pageInfo { endCursor hasNextPage } } } })";
constexpr const char* kUpsertReport = R"(
mutation upsertView($entity: String, $project: String, $name: String, $displayName: String, $description: String,
                    $spec: String!) {
  upsertView(input: {entityName: $entity, projectName: $project, name: $name, displayName: $displayName,
                     description: $description, type: "runs", createdUsing: WANDB_SDK, spec: $spec}) {
    view { id } } })";

// `wandb init` writes the first file, and `wandb login --host` the second.
std::map<std::string, std::string> saved_wandb_settings() {
  const fs::path here = environment_variable("WANDB_DIR").value_or(".");
  const fs::path own = environment_variable("WANDB_CONFIG_DIR").value_or(home_folder() / ".config/wandb");
  auto settings = read_ini_section(
      here / (fs::is_directory(here / ".wandb") ? ".wandb" : "wandb") / "settings", "default");
  settings.merge(read_ini_section(own / "settings", "default"));
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

std::string wandb_key(const Address& address) {
  std::string key = trim(environment_variable("WANDB_API_KEY").value_or(""));
  if (key.empty())
    key = (address.login ? address.login : find_in_netrc(address.host)).value_or(http::Login{}).password;
  if (key.empty())
    throw BadInput(
        fmt::format("trawl: there is no key for {}; run 'wandb login', or set WANDB_API_KEY", address.url));
  return key;
}

// With single sign-on, W&B gives an access token for one of the identity provider's.
std::string wandb_access_token(Service& service, const fs::path& identity_file) {
  const std::string identity = trim(read_file(identity_file));
  service.hide(identity);
  const std::string form =
      "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=" + http::percent_encoded(identity);
  return text_of(service.send({.path = "/oidc/token", .body = form}), "/access_token");
}

// It becomes part of a URL's path.
void check_wandb_name(const char* kind, const std::string& name) {
  if (name.find_first_not_of('.') == std::string::npos || name.size() > kLongestWandbName ||
      name.find_first_of("/\\#?%:") != std::string::npos) {
    throw BadInput(fmt::format(
        "trawl: '{}' cannot name a W&B {}; use 1 to {} characters, and none of / \\ # ? % :", name, kind,
        kLongestWandbName));
  }
}

}  // namespace

WandbApi WandbApi::configure(const std::optional<std::string>& entity,
                             const std::optional<std::string>& project, const RetryPolicy& retries) {
  const auto saved = saved_wandb_settings();
  const auto setting = [&](const char* variable, const char* name) {
    const auto value = environment_variable(variable);
    return value || !saved.contains(name) ? value : saved.at(name);
  };
  const Address address = parse_address(
      setting("WANDB_BASE_URL", "base_url").value_or(kHostedWandb),
      environment_variable("WANDB_BASE_URL") ? "WANDB_BASE_URL" : "the base_url in wandb's settings file");
  const auto chosen_entity = entity ? entity : setting("WANDB_ENTITY", "entity");
  const std::string chosen_project =
      project.value_or(setting("WANDB_PROJECT", "project").value_or(kUsualProject));
  if (chosen_entity) check_wandb_name("entity", *chosen_entity);
  check_wandb_name("project", chosen_project);

  const bool verifies = lower_case(environment_variable("WANDB_INSECURE_DISABLE_SSL").value_or("")) != "true";
  Service service(address, {.verifies = verifies}, retries,
                  "check WANDB_API_KEY or ~/.netrc, and that you may write to the entity");
  if (const auto identity_file = environment_variable("WANDB_IDENTITY_TOKEN_FILE")) {
    service.use_token(wandb_access_token(service, *identity_file));
  } else {
    service.use_login({"api", wandb_key(address)});
  }
  return {std::move(service), chosen_entity.value_or(""), chosen_project};
}

Json WandbApi::graphql(const std::string& query, const Json& variables, Request request) {
  request.path = "/graphql";
  request.body = {{"query", query}, {"variables", variables}};
  const Json reply = service_.send(std::move(request));
  if (!part_of(reply, "/errors").empty()) {
    throw HttpError(
        fmt::format("{} answered: {}", service_.url(), service_.quote(text_of(reply, "/errors/0/message"))),
        200, "");
  }
  return reply.at("data");
}

void WandbApi::each_node(const std::string& query, Json variables, const char* path,
                         const std::function<void(const Json&)>& visit) {
  variables.update({{"entity", entity_}, {"project", project_}});
  // Pages may shift when something is added meanwhile, and a run must not pass for its own duplicate.
  std::set<std::string> seen;
  while (true) {
    // Null until the project's first run makes it.
    const Json page = part_of(graphql(query, variables), path);
    for (const Json& edge : part_of(page, "/edges")) {
      if (seen.insert(text_of(edge, "/node/id")).second) visit(edge.at("node"));
    }
    if (part_of(page, "/pageInfo/hasNextPage") != true) return;
    variables["cursor"] = page.at("pageInfo").at("endCursor");
  }
}

void WandbApi::settle_entity() {
  if (!entity_.empty()) return;
  const Json viewer = part_of(graphql(kViewerQuery, Json::object()), "/viewer");
  if (viewer.is_null())
    throw Failure(fmt::format("{} does not know the key; check WANDB_API_KEY or ~/.netrc", service_.url()));
  entity_ = text_of(viewer, "/entity");
  if (entity_.empty()) throw Failure("your account has no default entity; name a team with --entity");
}

std::string WandbApi::project_page() const {
  std::string site = boost::replace_first_copy(service_.url(), "://api.wandb.", "://wandb.");
  boost::replace_first(site, "://api.", "://app.");
  return fmt::format("{}/{}/{}", site, http::percent_encoded(entity_), http::percent_encoded(project_));
}

void WandbApi::each_run(const Json& filters, const std::function<void(const Json&)>& visit) {
  each_node(kRunsQuery, {{"filters", dump(filters)}}, "/project/runs", visit);
}

std::optional<std::int64_t> WandbApi::upsert_run(const Json& variables) {
  Json all = variables;
  all.update({{"entity", entity_}, {"project", project_}});
  try {
    const Json bucket = graphql(kUpsertRun, all, {.retries_conflict = true}).at("upsertBucket").at("bucket");
    // The service may spell them otherwise.
    project_ = bucket.at("project").at("name");
    entity_ = bucket.at("project").at("entity").at("name");
    return std::llround(to_number(text_of(bucket, "/historyLineCount")).value_or(0));
  } catch (const HttpError& refusal) {
    if (refusal.status == 410 || contains(refusal.what(), "previously created and deleted"))
      return std::nullopt;
    throw;
  }
}

// A line is known by its offset, so this is safe to send twice.
void WandbApi::stream(const std::string& run, const Json& body) {
  service_.send({fmt::format("/files/{}/{}/{}/file_stream", http::percent_encoded(entity_),
                             http::percent_encoded(project_), http::percent_encoded(run)),
                 body});
}

void WandbApi::delete_run(const std::string& id, const std::string& name) {
  const auto look = [&](Json& /*body*/) {
    bool remains = false;
    each_run({{"name", name}}, [&](const Json& /*run*/) { remains = true; });
    return remains ? std::nullopt : std::optional(Json{{"data", nullptr}});
  };
  graphql(kDeleteRun, {{"id", id}}, {.recover = look});
}

std::string WandbApi::ensure_report(const Json& variables) {
  // The server picks the id, so asking twice would make two reports.
  const auto look = [&](Json& /*body*/) {
    std::optional<Json> found;
    each_node(kReportsQuery, Json::object(), "/project/allViews", [&](const Json& view) {
      if (part_of(view, "/name") == variables.at("name") ||
          part_of(view, "/description") == variables.at("description"))
        found = Json{{"data", {{"upsertView", {{"view", view}}}}}};
    });
    return found;
  };
  Json all = variables;
  all.update({{"entity", entity_}, {"project", project_}});
  const auto found = look(all);
  const Json data = found ? found->at("data") : graphql(kUpsertReport, all, {.recover = look});
  return data.at("upsertView").at("view").at("id");
}

}  // namespace trawl::publish
