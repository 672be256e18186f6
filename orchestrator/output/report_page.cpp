#include "orchestrator/output/report_page.h"

#include <boost/algorithm/string/replace.hpp>

#include "common/text/placeholders.h"
#include "orchestrator/spec/embedded.h"

namespace trawl::output {
namespace {

const std::string kReportTemplates = "templates/report/";
const std::string kChartLibrary = "chart.min.js";

std::string joined_report_templates(std::string_view extension) {
  std::string text;
  for (const auto& [path, content] : spec::embedded_files()) {
    if (path.starts_with(kReportTemplates) && path.ends_with(extension)) text += content;
  }
  return text;
}

}  // namespace

bool report_has_charts() { return spec::embedded_files().contains(kChartLibrary); }

std::string report_page(const Json& data) {
  return fill_placeholders(spec::embedded_file(kReportTemplates + "page.html"),
                           {{"style", joined_report_templates(".css")},
                            {"script", joined_report_templates(".js")},
                            {"chart_library", report_has_charts() ? spec::embedded_file(kChartLibrary) : ""},
                            // With no '<', no text can end the script element or open a comment in it.
                            {"data", boost::replace_all_copy(dump(data), "<", "\\u003c")}});
}

}  // namespace trawl::output
