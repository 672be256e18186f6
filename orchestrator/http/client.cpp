#include "orchestrator/http/client.h"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "common/error.h"
#include "common/os/subprocess.h"
#include "orchestrator/http/libcurl.h"

namespace trawl::http {
namespace {

constexpr long kConnectSeconds = 30;
constexpr std::array kUnreachableCodes = {CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST,
                                          CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR};
constexpr std::array kCutShortCodes = {CURLE_HTTP2,       CURLE_HTTP2_STREAM,       CURLE_PARTIAL_FILE,
                                       CURLE_GOT_NOTHING, CURLE_OPERATION_TIMEDOUT, CURLE_SEND_ERROR,
                                       CURLE_RECV_ERROR};

class Transfer {
 public:
  Transfer() {
    if (!handle_) throw Failure("libcurl could not be started");
  }

  template <typename Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_.easy_setopt(handle_.get(), option, value); code != CURLE_OK)
      throw Failure(fmt::format("libcurl refused a setting: {}", curl_.easy_strerror(code)));
  }

  void add_header(const std::string& header) {
    // It would start another header.
    if (header.find_first_of("\r\n") != std::string::npos)
      throw Failure(fmt::format("a line break cannot be part of the header {}", split(header, ':')[0]));
    curl_slist* list = curl_.slist_append(headers_.get(), header.c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(list);
  }

  CURLcode perform() {
    set(CURLOPT_HTTPHEADER, headers_.get());
    return curl_.easy_perform(handle_.get());
  }

  int number(CURLINFO which) const {
    long value = 0;
    curl_.easy_getinfo(handle_.get(), which, &value);
    return static_cast<int>(value);
  }

 private:
  const Libcurl& curl_ = libcurl();
  std::unique_ptr<curl_slist, decltype(Libcurl::slist_free_all)> headers_{nullptr, curl_.slist_free_all};
  std::unique_ptr<CURL, decltype(Libcurl::easy_cleanup)> handle_{curl_.easy_init(), curl_.easy_cleanup};
};

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* reply) {
  static_cast<Reply*>(reply)->body.append(data, size);
  return size;
}

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* reply) {
  auto& headers = static_cast<Reply*>(reply)->headers;
  const std::string line(data, size);
  // A proxy's reply to CONNECT comes first, and only the last reply counts.
  if (line.starts_with("HTTP/")) {
    headers.clear();
  } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return size;
}

int note_logins(CURL* /*handle*/, curl_infotype kind, char* data, std::size_t size, void* reply) {
  if (kind != CURLINFO_HEADER_OUT) return 0;
  for (const std::string& line : lines_of(std::string(data, size))) {
    if (contains(lower_case(line), "authorization: basic "))
      static_cast<Reply*>(reply)->encoded_logins.push_back(split(trim(line), ' ').back());
  }
  return 0;
}

// libcurl leaves these variables to the program that uses it.
void set_tls(Transfer& transfer, const Tls& tls) {
  auto trusted = tls.authorities;
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (!trusted) trusted = environment_variable(name);
  }
  if (trusted) {
    transfer.set(fs::is_directory(*trusted) ? CURLOPT_CAPATH : CURLOPT_CAINFO, trusted->c_str());
  } else {
    if (const auto file = environment_variable("SSL_CERT_FILE")) transfer.set(CURLOPT_CAINFO, file->c_str());
    if (const auto folder = environment_variable("SSL_CERT_DIR"))
      transfer.set(CURLOPT_CAPATH, folder->c_str());
  }
  if (tls.client_certificate) transfer.set(CURLOPT_SSLCERT, tls.client_certificate->c_str());
  if (tls.verifies) return;
  transfer.set(CURLOPT_SSL_VERIFYPEER, 0L);
  transfer.set(CURLOPT_SSL_VERIFYHOST, 0L);
}

// The trackers' own clients take HTTP_PROXY in capitals, and libcurl does not.
void set_proxy(Transfer& transfer, const std::string& url) {
  const auto proxy = environment_variable("HTTP_PROXY");
  if (proxy && std::getenv("http_proxy") == nullptr && !lower_case(url).starts_with("https:"))
    transfer.set(CURLOPT_PROXY, proxy->c_str());
}

TransportError transport_error_of(CURLcode code, int tunnel_status, bool began) {
  if (tunnel_status >= 300)
    return tunnel_status >= 500 ? TransportError::kUnreachable : TransportError::kLasting;
  if (is_one_of(code, kUnreachableCodes) || (code == CURLE_OPERATION_TIMEDOUT && !began))
    return TransportError::kUnreachable;
  return is_one_of(code, kCutShortCodes) ? TransportError::kCutShort : TransportError::kLasting;
}

auto owned(char* text) {
  if (text == nullptr) throw std::bad_alloc();
  return std::unique_ptr<char, decltype(Libcurl::free)>(text, libcurl().free);
}

}  // namespace

Reply exchange(const std::string& url, const Json& body, const Options& options) {
  Reply reply;
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::string content = body.is_string() ? body.get<std::string>() : dump(body);
  // It points to the three above, and so must go before they do.
  Transfer transfer;
  transfer.set(CURLOPT_URL, url.c_str());
  transfer.set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
  transfer.set(CURLOPT_USERAGENT, "trawl/" TRAWL_VERSION);
  transfer.set(CURLOPT_CONNECTTIMEOUT, std::min(kConnectSeconds, options.time_limit));
  transfer.set(CURLOPT_TIMEOUT, options.time_limit);
  transfer.set(CURLOPT_ERRORBUFFER, error.data());
  transfer.set(CURLOPT_WRITEFUNCTION, take_body);
  transfer.set(CURLOPT_HEADERFUNCTION, take_header);
  transfer.set(CURLOPT_DEBUGFUNCTION, note_logins);
  for (const CURLoption option : {CURLOPT_WRITEDATA, CURLOPT_HEADERDATA, CURLOPT_DEBUGDATA})
    transfer.set(option, &reply);
  // It prints nothing: all of it goes to note_logins.
  transfer.set(CURLOPT_VERBOSE, 1L);
  set_tls(transfer, options.tls);
  set_proxy(transfer, url);
  if (options.login) {
    transfer.set(CURLOPT_USERNAME, options.login->user.c_str());
    transfer.set(CURLOPT_PASSWORD, options.login->password.c_str());
  }
  for (const std::string& header : options.headers) transfer.add_header(header);
  if (!body.is_null()) {
    transfer.set(CURLOPT_POSTFIELDS, content.c_str());
    // libcurl calls it a form otherwise.
    if (!body.is_string()) transfer.add_header("Content-Type: application/json");
    // Some proxies refuse the "Expect: 100-continue" that libcurl would add.
    transfer.add_header("Expect:");
  }

  const CURLcode code = transfer.perform();
  reply.status = transfer.number(CURLINFO_RESPONSE_CODE);
  if (code == CURLE_OK) return reply;
  const int tunnel_status = transfer.number(CURLINFO_HTTP_CONNECTCODE);
  const bool proxy_refused = tunnel_status >= 300;
  reply.transport_error = transport_error_of(code, tunnel_status, transfer.number(CURLINFO_REQUEST_SIZE) > 0);
  reply.error_summary =
      proxy_refused ? fmt::format("the proxy answered {}", tunnel_status) : libcurl().easy_strerror(code);
  reply.error_message = proxy_refused || error[0] == '\0' ? reply.error_summary : error.data();
  return reply;
}

std::string percent_encoded(const std::string& text) {
  return owned(libcurl().easy_escape(nullptr, text.c_str(), static_cast<int>(text.size()))).get();
}

std::string percent_decoded(const std::string& text) {
  return owned(libcurl().easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), nullptr)).get();
}

std::optional<double> parse_date(const std::string& text) {
  const auto seconds = libcurl().getdate(text.c_str(), nullptr);
  return seconds < 0 ? std::nullopt : std::optional(static_cast<double>(seconds));
}

}  // namespace trawl::http
