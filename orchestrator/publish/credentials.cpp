#include "orchestrator/publish/credentials.h"

#include <fmt/format.h>

#include <boost/property_tree/ini_parser.hpp>
#include <fstream>
#include <iomanip>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/os/subprocess.h"

namespace trawl::publish {
namespace {

http::Login split_login(const std::string& text) {
  const std::size_t colon = text.find(':');
  return {text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

std::string without_scheme(const std::string& url) {
  const std::size_t mark = url.find("://");
  return mark == std::string::npos ? url : url.substr(mark + 3);
}

std::map<std::string, http::Login> read_netrc(const fs::path& path) {
  std::map<std::string, http::Login> logins;
  std::ifstream file(path);
  std::string machine;
  for (std::string word, value; file >> word;) {
    if (word.starts_with('#')) {
      std::getline(file, value);
    } else if (word == "macdef") {
      while (std::getline(file, value) && !trim(value).empty()) continue;
    } else if (word == "default") {
      // That password was not meant for any server in particular, so none is given it.
      machine.clear();
    } else if (file >> std::quoted(value)) {
      if (word == "machine") machine = lower_case(value);
      if (word == "login") logins[machine].user = value;
      if (word == "password") logins[machine].password = value;
    }
  }
  return logins;
}

}  // namespace

Address parse_address(const std::string& text, const std::string& source) {
  const auto refuse = [&](std::string_view error) {
    return BadInput(fmt::format("trawl: {} {}", source, error));
  };
  const std::string url = trim(text);
  const std::string scheme = lower_case(url.substr(0, url.find("://")));
  if (!contains(url, "://") || (scheme != "http" && scheme != "https"))
    throw refuse("must be the address of a server, starting with http:// or https://");
  std::string rest = without_scheme(url);
  const std::size_t at = rest.rfind('@');
  Address address;
  if (at != std::string::npos) {
    if (rest.find_first_of("/?#") < at)
      throw refuse("is ambiguous: in a password write / ? # as %2F %3F %23, and in a path write @ as %40");
    const http::Login written = split_login(rest.substr(0, at));
    address.login = {http::percent_decoded(written.user), http::percent_decoded(written.password)};
    rest.erase(0, at + 1);
  }
  while (rest.ends_with('/')) rest.pop_back();
  address.host = lower_case(rest.substr(0, rest.find('/')));
  if (address.host.empty()) throw refuse("names no host");
  if (std::ranges::any_of(rest, [](unsigned char byte) { return byte <= ' ' || byte == '?' || byte == '#'; }))
    throw refuse("must be the server's address alone, with no space and nothing from ? or # on");
  address.url = scheme + "://" + rest;
  return address;
}

std::optional<http::Login> find_in_netrc(const std::string& host) {
  const auto logins = read_netrc(environment_variable("NETRC").value_or(home_folder() / ".netrc"));
  // `wandb login` writes the port, and other programs do not.
  for (const std::string& machine : {host, host.substr(0, host.rfind(':'))}) {
    const auto found = logins.find(machine);
    if (!machine.empty() && found != logins.end() && !found->second.password.empty()) return found->second;
  }
  return std::nullopt;
}

std::map<std::string, std::string> read_ini_section(const fs::path& file, const std::string& heading) {
  boost::property_tree::ptree sections;
  try {
    if (std::ifstream stream(file); stream) boost::property_tree::read_ini(stream, sections);
  } catch (const boost::property_tree::ini_parser_error& error) {
    throw BadInput(fmt::format("{}:{}: {}; write each setting once, as 'name = value'", file.string(),
                               error.line(), error.message()));
  }
  std::map<std::string, std::string> values;
  if (const auto section = sections.find(heading); section != sections.not_found()) {
    for (const auto& [name, value] : section->second) values[lower_case(name)] = value.data();
  }
  return values;
}

Strings proxy_passwords() {
  Strings passwords;
  for (const auto& [name, value] : current_environment()) {
    const std::string rest = without_scheme(value);
    if (!lower_case(name).ends_with("_proxy") || !contains(rest, "@")) continue;
    const std::string password = split_login(rest.substr(0, rest.rfind('@'))).password;
    passwords.insert(passwords.end(), {password, http::percent_decoded(password)});
  }
  return passwords;
}

}  // namespace trawl::publish
