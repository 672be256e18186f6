#include "orchestrator/publish/curl.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <iomanip>
#include <sstream>

#include "common/error.h"
#include "common/os/subprocess.h"

namespace trawl::publish {
namespace {

constexpr int kConnectSeconds = 30;
constexpr int kExchangeSeconds = 120;

// From EXIT CODES in curl(1): a proxy or host that cannot be resolved, or connected to.
constexpr std::array kCurlUnreachable = {5, 6, 7};
constexpr int kCurlTimedOut = 28;
// A transfer or handshake that broke off, or an error in HTTP/2's framing.
constexpr std::array kCurlCutShort = {16, 18, kCurlTimedOut, 35, 52, 55, 56, 92};

// Holds a short text for a program to read.
class FilledPipe {
 public:
  explicit FilledPipe(const std::string& text) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw_system_error("make", "a pipe for curl");
    descriptor_ = ends[0];
    const bool fits = ::write(ends[1], text.data(), text.size()) == std::ssize(text);
    ::close(ends[1]);
    if (fits) return;
    ::close(descriptor_);
    throw Failure("the address and credentials are too long to pass to curl");
  }
  FilledPipe(const FilledPipe&) = delete;
  FilledPipe& operator=(const FilledPipe&) = delete;
  ~FilledPipe() { ::close(descriptor_); }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

std::string curl_option(std::string_view name, const std::string& value) {
  // It would start another option, or another header.
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
    throw Failure(fmt::format("a line break cannot be part of curl's '{}'", name));
  std::ostringstream line;
  line << name << " = " << std::quoted(value) << '\n';
  return line.str();
}

std::string tls_options(const Tls& tls) {
  std::string options = tls.verifies ? "" : "insecure\n";
  // curl itself reads CURL_CA_BUNDLE and SSL_CERT_FILE.
  if (const auto trusted = tls.authorities ? tls.authorities : environment_variable("REQUESTS_CA_BUNDLE"))
    options += curl_option(fs::is_directory(*trusted) ? "capath" : "cacert", *trusted);
  if (tls.client_certificate) options += curl_option("cert", *tls.client_certificate);
  return options;
}

// A proxy's reply to CONNECT comes first, and only the last reply counts.
std::map<std::string, std::string> parse_headers(const std::string& text) {
  std::map<std::string, std::string> headers;
  for (const std::string& line : lines_of(text)) {
    if (line.starts_with("HTTP/")) {
      headers.clear();
    } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
      headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
  }
  return headers;
}

TransportError transport_error_of(const CommandResult& result, int tunnel_status, bool began) {
  if (result.succeeded()) return TransportError::kNone;
  if (tunnel_status >= 300)
    return tunnel_status >= 500 ? TransportError::kUnreachable : TransportError::kLasting;
  if (is_one_of(result.status.code, kCurlUnreachable) || (result.status.code == kCurlTimedOut && !began))
    return TransportError::kUnreachable;
  return result.timed_out || is_one_of(result.status.code, kCurlCutShort) ? TransportError::kCutShort
                                                                          : TransportError::kLasting;
}

}  // namespace

Reply exchange(const std::string& url, const Strings& headers, const Json& body, const Tls& tls) {
  const TemporaryFolder scratch;
  const auto scratch_file = [&](const char* name, const std::string& content) {
    write_file(scratch.path() / name, content);
    return (scratch.path() / name).string();
  };
  const std::string headers_file = scratch_file("headers", ""), reply_file = scratch_file("reply", "");
  std::string options = "silent\nshow-error\ngloboff\n" + tls_options(tls) + curl_option("url", url) +
                        curl_option("user-agent", "trawl/" TRAWL_VERSION) +
                        curl_option("connect-timeout", std::to_string(kConnectSeconds)) +
                        curl_option("max-time", std::to_string(kExchangeSeconds)) +
                        curl_option("dump-header", headers_file) + curl_option("output", reply_file) +
                        curl_option("write-out", "%{http_code} %{http_connect} %{size_request}");
  for (const std::string& header : headers) options += curl_option("header", header);
  if (!body.is_null()) {
    // Some proxies refuse the "Expect: 100-continue" that curl would add.
    options += curl_option("header", "Content-Type: application/json") + curl_option("header", "Expect:") +
               curl_option("data-binary", "@" + scratch_file("request", dump(body)));
  }

  const FilledPipe input(options);
  // -q leaves ~/.curlrc unread: a `trace` or `verbose` there would write down the key. In the user's own
  // session, Ctrl-C reaches curl too.
  Command command{.arguments = {"curl", "-q", "--config", "-"},
                  .folder = fs::current_path(),
                  .before_exec = [&] { ::dup2(input.descriptor(), STDIN_FILENO); },
                  .keeps_terminal = true};
  // The trackers' own clients take this spelling, and curl does not.
  if (const auto proxy = environment_variable("HTTP_PROXY"))
    command.environment.emplace("http_proxy", *proxy);
  const CommandResult result = run_command(command, kExchangeSeconds + kConnectSeconds);

  Reply reply{.headers = parse_headers(read_file(headers_file)), .body = read_file(reply_file)};
  int tunnel_status = 0, bytes_sent = 0;
  std::istringstream(result.output) >> reply.status >> tunnel_status >> bytes_sent;
  reply.transport_error = transport_error_of(result, tunnel_status, bytes_sent > 0);
  if (reply.transport_error == TransportError::kNone) return reply;
  // On a certificate that it does not trust, curl goes on for paragraphs.
  const Strings said = lines_of(result.errors);
  reply.error_message = tunnel_status >= 300 ? fmt::format("the proxy answered {}", tunnel_status)
                        : said.empty()       ? "curl: " + result.error_message()
                                             : said[0];
  return reply;
}

}  // namespace trawl::publish
