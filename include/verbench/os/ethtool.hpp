#pragma once
// What `ethtool -S` shows. These requests need no privilege.

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <verbench/os/wait.hpp>

namespace verbench::detail {

class ethtool {
 public:
  using statistic = std::pair<std::string, std::uint64_t>;

  explicit ethtool(std::string interface) : interface_(std::move(interface)) {}

  /// Empty if the interface is absent or has none, or if a sandbox forbids the request.
  [[nodiscard]] std::vector<statistic> statistics() const {
    // Changing the number of queues between two requests changes the list.
    for (int attempt = 0; attempt < 3; ++attempt) {
      if (auto found = try_statistics()) return std::move(*found);
    }
    return {};
  }

 private:
  using words = std::vector<std::uint32_t>;

  static constexpr std::size_t most_statistics = 1 << 16;

  /// Sends the words of a request's struct, with room for an array after them, and returns both.
  [[nodiscard]] std::optional<words> ask(words request, std::size_t array_bytes) const {
    if (interface_.size() >= IFNAMSIZ) return std::nullopt;
    request.resize(request.size() + (array_bytes / sizeof(std::uint32_t)));
    ifreq target{};
    std::ranges::copy(interface_, static_cast<char*>(target.ifr_name));
    target.ifr_data = reinterpret_cast<char*>(request.data());
    if (::ioctl(socket_.get(), SIOCETHTOOL, &target) != 0) return std::nullopt;
    return request;
  }

  [[nodiscard]] std::uint32_t count() const {
    constexpr std::uint64_t mask = std::uint64_t{1} << ETH_SS_STATS;
    words request{ETHTOOL_GSSET_INFO, 0, 0, 0};  // struct ethtool_sset_info
    std::memcpy(&request[2], &mask, sizeof mask);
    const std::optional<words> answer = ask(request, sizeof(std::uint32_t));
    return answer ? answer->back() : 0;
  }

  [[nodiscard]] std::optional<std::vector<statistic>> try_statistics() const {
    const std::uint32_t expected = count();
    if (expected == 0 || expected > most_statistics) return std::vector<statistic>{};
    // The kernel writes as many items as it has by then, whatever the size of our array.
    const std::size_t room = (2 * std::size_t{expected}) + 1024;
    // struct ethtool_gstrings has three words before its array, and struct ethtool_stats two.
    const auto names = ask({ETHTOOL_GSTRINGS, ETH_SS_STATS, expected}, room * ETH_GSTRING_LEN);
    const auto values = ask({ETHTOOL_GSTATS, expected}, room * sizeof(std::uint64_t));
    if (!names || !values || (*names)[2] != expected || (*values)[1] != expected)
      return std::nullopt;

    std::vector<statistic> found(expected);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const char* const name = reinterpret_cast<const char*>(&(*names)[3]) + (i * ETH_GSTRING_LEN);
      found[i].first.assign(name, ::strnlen(name, ETH_GSTRING_LEN));
      std::memcpy(&found[i].second, &(*values)[2 + (2 * i)], sizeof(std::uint64_t));
    }
    return found;
  }

  std::string interface_;
  descriptor socket_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

}  // namespace verbench::detail
