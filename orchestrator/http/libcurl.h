// libcurl, loaded at run time so that the portable trawl starts on a machine without it. Nothing that trawl
// uses is newer than curl 7.61, which is RHEL 8's.
#pragma once

// What replaces CURLOPT_PROTOCOLS came with 7.85.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

namespace trawl::http {

struct Libcurl {
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_easy_escape) easy_escape;
  decltype(&curl_easy_unescape) easy_unescape;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;
  decltype(&curl_getdate) getdate;
  decltype(&curl_free) free;
};

// Throws Failure if it cannot be loaded.
const Libcurl& libcurl();

}  // namespace trawl::http
