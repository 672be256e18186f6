// Job templates: Mustache's variables, sections and comments, with quoting for shells and schedulers.
//
// {{name}} is quoted for where it stands: as a directive's argument on a scheduler's line, and as one
// shell word elsewhere. {{{name}}} is not quoted. {{#name}}...{{/name}} is kept if the value is not empty,
// and repeated for a list, whose item is {{.}}; {{^name}} is the opposite. An unknown name is an error.
#pragma once

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::spec {

// What a template sees. The names are public: docs/reference/sites.md describes them.
struct JobVariables {
  std::string job_name;
  std::string job_dir;
  std::string log;
  std::string account;
  std::string partition;
  std::string qos;
  std::string nodes;
  std::string ranks;
  std::string ranks_per_node;
  std::string cpus;
  std::string mem_mb;
  std::string time;
  std::string gpu;
  std::string gres;
  std::string gpu_option;
  std::string constraint;
  std::string select;
  std::string filesystems;
  std::string slurm_cluster;
  std::string whole_node;
  std::string place;
  std::string no_requeue;
  Strings exports;
  Strings search_paths;
  std::string device;
  Strings directives;
  Strings setup;
  std::string run;

  TRAWL_JSON(JobVariables, job_name, job_dir, log, account, partition, qos, nodes, ranks, ranks_per_node,
             cpus, mem_mb, time, gpu, gres, gpu_option, constraint, select, filesystems, slurm_cluster,
             whole_node, place, no_requeue, exports, search_paths, device, directives, setup, run)
};

// Both throw BadInput.
void check_job_template(const std::string& text, const std::string& file);
std::string render_job_template(const std::string& text, const JobVariables& variables);

// Shell lines as the start of a script that ends if one of them fails.
std::string checked_lines(const Strings& lines);

// Why that scheduler cannot take the value in a directive, if it cannot.
std::optional<std::string> directive_error(std::string_view scheduler, const std::string& value);

std::string shell_quote(std::string_view word);

}  // namespace trawl::spec
