// The name of a rank's host in a made-up cluster.

#include <netdb.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "common/launcher.hpp"
#include "softnic/host/libc.hpp"
#include "softnic/model/parse_setup.hpp"
#include "softnic/verbs/device.hpp"

namespace softnic {
namespace {

constexpr std::string_view host_prefix = "gpu";
constexpr std::size_t host_digits = 3;

std::optional<setup> cluster_setup() {
  const char* const text = std::getenv(setup_variable);
  if (text == nullptr || std::strstr(text, "cluster=") == nullptr) return std::nullopt;
  try {
    return parse_setup(text);
  } catch (const std::invalid_argument&) {
    return std::nullopt;  // Listing the devices reports it.
  }
}

/// Empty outside a cluster, and in a process with no rank, such as the launcher.
std::optional<std::string> made_up_host_name() {
  const std::optional<setup> config = cluster_setup();
  const std::optional<int> rank = verbench::tools::rank_from_launcher();
  if (!config || !rank) return std::nullopt;
  const std::string number = std::to_string(host_of_rank(*config, *rank) + 1);
  const std::string zeros(host_digits - std::min(host_digits, number.size()), '0');
  return std::string(host_prefix) + zeros + number;
}

bool is_made_up_host(std::string_view name) {
  return name.starts_with(host_prefix) && name.size() >= host_prefix.size() + host_digits &&
         name.find_first_not_of("0123456789", host_prefix.size()) == std::string_view::npos &&
         cluster_setup();
}

}  // namespace
}  // namespace softnic

int uname(utsname* name) noexcept {
  static const auto real = softnic::libc_function<int(utsname*)>("uname");
  const int code = real(name);
  if (const auto made_up = softnic::made_up_host_name(); made_up && code == 0)
    name->nodename[made_up->copy(name->nodename, sizeof name->nodename - 1)] = '\0';
  return code;
}

int gethostname(char* name, std::size_t len) noexcept {
  static const auto real = softnic::libc_function<int(char*, std::size_t)>("gethostname");
  const std::optional<std::string> made_up = softnic::made_up_host_name();
  if (!made_up) return real(name, len);
  if (made_up->size() >= len) return softnic::fail_with(ENAMETOOLONG);
  name[made_up->copy(name, len)] = '\0';
  return 0;
}

/// A real host may have one of these names, so they never go to DNS.
int getaddrinfo(const char* name, const char* service, const addrinfo* req, addrinfo** pai) {
  static const auto real = softnic::libc_function<decltype(getaddrinfo)>("getaddrinfo");
  const bool is_ours = name != nullptr && softnic::is_made_up_host(name);
  return real(is_ours ? "127.0.0.1" : name, service, req, pai);
}
