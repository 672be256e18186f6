// Linked into every sanitized program. Controllers, runners and agents are detached or start with a bare
// environment, so neither their output nor a variable can be relied on to carry a report.
#define TRAWL_REPORT_FILE "log_exe_name=1:log_path='" TRAWL_REPORTS "/report'"

// An abort is how the standard library's assertions fail.
extern "C" const char* __asan_default_options() { return "handle_abort=1:" TRAWL_REPORT_FILE; }
extern "C" const char* __ubsan_default_options() {
  return "halt_on_error=1:print_stacktrace=1:" TRAWL_REPORT_FILE;
}
