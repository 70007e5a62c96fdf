// ioctl(SIOCETHTOOL) on the interfaces of the NICs on rails: the commands behind `ethtool -S`.

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <cstdarg>
#include <cstdint>
#include <cstring>

#include "softnic/host/counters.hpp"
#include "softnic/host/interfaces.hpp"
#include "softnic/host/libc.hpp"

namespace softnic {
namespace {

int count_statistics(ethtool_sset_info& sets, const named_counts& counts) {
  sets.sset_mask &= 1U << ETH_SS_STATS;
  const auto count = static_cast<std::uint32_t>(counts.size());
  if (sets.sset_mask != 0) std::memcpy(&sets + 1, &count, sizeof count);
  return 0;
}

int name_statistics(ethtool_gstrings& strings, const named_counts& counts) {
  if (strings.string_set != ETH_SS_STATS) return fail_with(EOPNOTSUPP);
  strings.len = static_cast<std::uint32_t>(counts.size());
  auto* next = reinterpret_cast<char*>(&strings + 1);
  for (const auto& [name, value] : counts) {
    std::memset(next, 0, ETH_GSTRING_LEN);
    name.copy(next, ETH_GSTRING_LEN);
    next += ETH_GSTRING_LEN;
  }
  return 0;
}

int read_statistics(ethtool_stats& statistics, const named_counts& counts) {
  statistics.n_stats = static_cast<std::uint32_t>(counts.size());
  auto* next = reinterpret_cast<std::uint64_t*>(&statistics + 1);
  for (const auto& [name, value] : counts) *next++ = value;
  return 0;
}

/// Like Linux, it trusts the caller to have made room for every counter.
int answer_ethtool(const device& model, void* command) {
  if (model.hardware.kind != network::roce) return fail_with(EOPNOTSUPP);
  const named_counts counts = ethtool_counters(model);
  switch (*static_cast<const std::uint32_t*>(command)) {
    case ETHTOOL_GSSET_INFO:
      return count_statistics(*static_cast<ethtool_sset_info*>(command), counts);
    case ETHTOOL_GSTRINGS: return name_statistics(*static_cast<ethtool_gstrings*>(command), counts);
    case ETHTOOL_GSTATS: return read_statistics(*static_cast<ethtool_stats*>(command), counts);
    default: return fail_with(EOPNOTSUPP);
  }
}

}  // namespace
}  // namespace softnic

// NOLINTNEXTLINE(cert-dcl50-cpp,modernize-avoid-variadic-functions): the C library declares it so.
int ioctl(int fd, unsigned long request, ...) noexcept {
  static const auto real = softnic::libc_function<int(int, unsigned long, ...)>("ioctl");
  std::va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  if (request == SIOCETHTOOL && argument != nullptr) {
    const auto& call = *static_cast<const ifreq*>(argument);
    const std::string_view name(call.ifr_name, ::strnlen(call.ifr_name, IFNAMSIZ));
    if (const softnic::device* model = softnic::device_with_interface(name))
      return softnic::answer_ethtool(*model, call.ifr_data);
  }
  return real(fd, request, argument);
}
