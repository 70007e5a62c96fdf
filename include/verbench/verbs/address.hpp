#pragma once
// IP addresses, stored as RoCE GIDs store them: 16 bytes, with IPv4 mapped into IPv6.

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>

namespace verbench {

using ip_address = gid;

/// Restricts which of this host's addresses a control connection uses.
struct local_end {
  std::optional<ip_address> address{};
  bool ipv6_only = false;
};

namespace detail {

inline constexpr std::array<std::uint8_t, 12> ipv4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

inline bool is_ipv4(const ip_address& ip) {
  return std::equal(ipv4_prefix.begin(), ipv4_prefix.end(), ip.begin());
}

inline bool is_link_local(const ip_address& ip) {
  if (is_ipv4(ip)) return ip[12] == 169 && ip[13] == 254;
  return ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80;
}

inline std::string to_text(const ip_address& ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool v4 = is_ipv4(ip);
  return ::inet_ntop(v4 ? AF_INET : AF_INET6, &ip[v4 ? ipv4_prefix.size() : 0], text.data(),
                     text.size());
}

inline std::optional<ip_address> parse_ip(const std::string& text) {
  ip_address ip{};
  if (::inet_pton(AF_INET6, text.c_str(), ip.data()) == 1) return ip;
  std::ranges::copy(ipv4_prefix, ip.begin());
  if (::inet_pton(AF_INET, text.c_str(), &ip[ipv4_prefix.size()]) == 1) return ip;
  return std::nullopt;
}

/// An address and a port, in the form that sockets and rdma_cm take.
class socket_address {
 public:
  socket_address() = default;

  explicit socket_address(const sockaddr& from) {
    std::memcpy(&any_, &from, from.sa_family == AF_INET ? sizeof v4_ : sizeof v6_);
  }

  socket_address(const ip_address& ip, std::uint16_t port) {
    if (is_ipv4(ip)) {
      v4_.sin_family = AF_INET;
      std::memcpy(&v4_.sin_addr, &ip[ipv4_prefix.size()], sizeof v4_.sin_addr);
    } else {
      v6_.sin6_family = AF_INET6;
      std::memcpy(&v6_.sin6_addr, ip.data(), ip.size());
    }
    v6_.sin6_port = htons(port);  // Both families keep the port in the same place.
  }

  static socket_address wildcard(int family, std::uint16_t port) {
    socket_address address(ip_address{}, port);
    address.any_.sa_family = static_cast<sa_family_t>(family);
    return address;
  }

  [[nodiscard]] ip_address ip() const {
    ip_address ip{};
    if (family() == AF_INET) {
      std::ranges::copy(ipv4_prefix, ip.begin());
      std::memcpy(&ip[ipv4_prefix.size()], &v4_.sin_addr, sizeof v4_.sin_addr);
    } else {
      std::memcpy(ip.data(), &v6_.sin6_addr, ip.size());
    }
    return ip;
  }

  [[nodiscard]] int family() const { return any_.sa_family; }
  [[nodiscard]] std::uint16_t port() const { return ntohs(v6_.sin6_port); }
  [[nodiscard]] socklen_t length() const { return family() == AF_INET ? sizeof v4_ : sizeof v6_; }
  sockaddr* get() { return &any_; }

 private:
  union {
    sockaddr any_;
    sockaddr_in v4_;
    sockaddr_in6 v6_{};
  };
};

inline std::vector<socket_address> resolve_host(const std::string& host, std::uint16_t port,
                                                const local_end& from = {}) {
  addrinfo hints{};
  if (from.address) hints.ai_family = is_ipv4(*from.address) ? AF_INET : AF_INET6;
  if (from.ipv6_only) hints.ai_family = AF_INET6;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw_failure("cannot resolve '" + to_printable(host) + "': " + ::gai_strerror(code),
                  "check the name, or give the server's IP address");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  std::vector<socket_address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    addresses.emplace_back(*entry->ai_addr);
  }
  return addresses;
}

/// This host's addresses, except IPv6 link-local ones, which are unusable without an interface.
inline std::vector<ip_address> local_addresses() {
  ifaddrs* found = nullptr;
  if (::getifaddrs(&found) != 0) fail_to("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, ::freeifaddrs);
  std::vector<ip_address> addresses;
  for (const ifaddrs* entry = found; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address == nullptr) continue;
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6) continue;
    const ip_address ip = socket_address(*address).ip();
    if (is_ipv4(ip) || !is_link_local(ip)) addresses.push_back(ip);
  }
  return addresses;
}

}  // namespace detail

using detail::is_ipv4;
using detail::parse_ip;
using detail::to_text;

}  // namespace verbench
