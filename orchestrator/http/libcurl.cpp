#include "orchestrator/http/libcurl.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <string>

#include "common/error.h"
#include "common/text/text.h"

namespace trawl::http {
namespace {

void* open_libcurl() {
  if (void* library = ::dlopen("libcurl.so.4", RTLD_NOW)) return library;
  const std::string reason = ::dlerror();
  // Debian's git brings only this one.
  if (void* library = ::dlopen("libcurl-gnutls.so.4", RTLD_NOW)) return library;
  throw Failure(fmt::format(
      "cannot load libcurl, which trackers and webhooks need ({}); install it, or add its folder to "
      "LD_LIBRARY_PATH",
      reason));
}

Libcurl load_libcurl() {
  void* library = open_libcurl();
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    if (function == nullptr) throw Failure(fmt::format("cannot use this libcurl: it has no {}", name));
  };
  Libcurl curl{};
  find(curl.easy_init, "curl_easy_init");
  find(curl.easy_cleanup, "curl_easy_cleanup");
  find(curl.easy_setopt, "curl_easy_setopt");
  find(curl.easy_perform, "curl_easy_perform");
  find(curl.easy_getinfo, "curl_easy_getinfo");
  find(curl.easy_strerror, "curl_easy_strerror");
  find(curl.easy_escape, "curl_easy_escape");
  find(curl.easy_unescape, "curl_easy_unescape");
  find(curl.slist_append, "curl_slist_append");
  find(curl.slist_free_all, "curl_slist_free_all");
  find(curl.getdate, "curl_getdate");
  find(curl.free, "curl_free");
  return curl;
}

}  // namespace

const Libcurl& libcurl() {
  static const Libcurl curl = load_libcurl();
  return curl;
}

}  // namespace trawl::http
