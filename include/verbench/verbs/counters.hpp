#pragma once
// Reads a port's counters. measure/counter_names.hpp says what they mean.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/measure/counter_names.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/os/ethtool.hpp>
#include <verbench/verbs/physical_interfaces.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// mlx5's transport counters have 32 bits, and wrap. Other values fall too: InfiniBand's counters
/// when they are reset, and ethtool's when the driver is. So only a fall from the upper half of the
/// 32-bit range, by more than half of that range, is taken for a wrap.
constexpr std::uint64_t increase_between(std::string_view name, std::uint64_t before,
                                         std::uint64_t now) {
  if (now >= before) return now - before;
  constexpr std::uint64_t range = std::uint64_t{1} << 32;
  const bool wrapped =
      name.starts_with("hw_counters/") && before < range && before - now > range / 2;
  return wrapped ? now + range - before : 0;
}

using counter_values = std::map<std::string, std::uint64_t>;

/// Where a port's counters are.
struct counter_sources {
  std::string port_folder;
  std::vector<std::string> interfaces{};  ///< The members of a bond are summed.

  /// Every counter, and the gauges that drivers keep among them.
  [[nodiscard]] counter_values read_all() const {
    counter_values found = read_interfaces();
    const auto add = [&](const std::string& name) {
      if (found.contains(name)) return;
      if (const auto value = read_file(name)) found[name] = *value;
    };
    for (const known_counter& each : known_counters) {
      if (!is_of_interface(each.name)) add(std::string(each.name));
    }
    for (const std::string group : {"counters/", "hw_counters/"}) {
      for (const std::string& file : names_in(port_folder + '/' + group)) add(group + file);
    }
    return found;
  }

  /// The counters of `earlier` that can still be read.
  [[nodiscard]] counter_values read_again(const counter_values& earlier) const {
    const bool needs_interfaces =
        std::ranges::any_of(earlier, is_of_interface, &counter_values::value_type::first);
    counter_values found = needs_interfaces ? read_interfaces() : counter_values{};
    std::erase_if(found, [&](const auto& entry) { return !earlier.contains(entry.first); });
    for (const auto& [name, before] : earlier) {
      if (is_of_interface(name)) continue;
      if (const auto value = read_file(name)) found[name] = *value;
    }
    return found;
  }

  [[nodiscard]] std::optional<std::uint64_t> read_file(const std::string& name) const {
    return read_sysfs_number<std::uint64_t>(port_folder, name);
  }

  static bool is_of_interface(std::string_view name) {
    return name.starts_with("ethtool/") || name.starts_with("net/");
  }

 private:
  /// A sum that lacked a member would fall, and later seem to rise by all of that member's count.
  [[nodiscard]] counter_values read_interfaces() const {
    counter_values sums;
    std::map<std::string, std::size_t> members;
    const auto add = [&](const std::string& name, std::uint64_t value) {
      sums[name] += value;
      ++members[name];
    };
    for (const std::string& each : interfaces) {
      for (const auto& [name, value] : ethtool(each).statistics()) add("ethtool/" + name, value);
      if (const auto flaps =
              read_sysfs_number<std::uint64_t>(interfaces_folder, each + "/carrier_down_count"))
        add("net/carrier_down_count", *flaps);
    }
    std::erase_if(sums, [&](const auto& sum) { return members[sum.first] < interfaces.size(); });
    return sums;
  }
};

/// The values of a port's counters at one moment. They count other programs' traffic too.
class counter_snapshot {
 public:
  /// A driver with more than this has counters for each queue under names that we do not know.
  static constexpr std::size_t most_counters = 2048;

  /// Reads all counters but those of each queue. The port may be down.
  explicit counter_snapshot(const port& device)
      : counter_snapshot(device.port_folder(), physical_interfaces(device)) {}

  explicit counter_snapshot(std::string port_folder, std::vector<std::string> interfaces = {})
      : sources_{std::move(port_folder), std::move(interfaces)}, values_(sources_.read_all()) {
    std::erase_if(
        values_, [](const auto& each) { return is_gauge(each.first) || is_per_queue(each.first); });
    if (values_.size() <= most_counters) return;
    std::erase_if(values_, [](const auto& each) {
      return counter_sources::is_of_interface(each.first) &&
             identify_counter(each.first).meaning == &meanings::volume;
    });
  }

  /// Reads only the counters that `patterns` match, and throws if a pattern matches none.
  counter_snapshot(const port& device, std::span<const std::string> patterns)
      : sources_{device.port_folder()} {
    std::optional<counter_values> all;
    for (const std::string& pattern : patterns) {
      if (const auto value = sources_.read_file(pattern)) {  // As in perftest, any file will do.
        values_[asked_.emplace_back(pattern)] = *value;
        continue;
      }
      if (!all) {
        sources_.interfaces = physical_interfaces(device);
        all = sources_.read_all();
      }
      if (!ask_for_matches(pattern, *all)) throw_absent(device, pattern);
    }
  }

  [[nodiscard]] const counter_values& values() const { return values_; }

  /// How long after the traffic these counters can still be stale. Linux caches hw_counters for
  /// their lifespan, and for up to one more tick of its clock.
  [[nodiscard]] std::chrono::milliseconds cache_time() const {
    constexpr std::chrono::milliseconds longest_tick{10};
    const auto is_cached = [](const auto& entry) {
      return entry.first.starts_with("hw_counters/");
    };
    if (std::ranges::none_of(values_, is_cached)) return {};
    const auto lifespan_ms =
        read_sysfs_number<std::uint32_t>(sources_.port_folder, "hw_counters/lifespan");
    if (!lifespan_ms) return {};
    return std::chrono::milliseconds(*lifespan_ms) + longest_tick;
  }

  /// A new snapshot of the same counters. One that cannot be read keeps its value.
  [[nodiscard]] counter_snapshot renewed() const {
    counter_snapshot later = *this;
    for (const auto& [name, value] : sources_.read_again(values_)) later.values_[name] = value;
    return later;
  }

  /// The counters that have increased since the snapshot.
  [[nodiscard]] std::vector<counter> increases() const { return increases_until(renewed()); }

  /// The same up to a later snapshot, which `renewed` made.
  [[nodiscard]] std::vector<counter> increases_until(const counter_snapshot& later) const {
    std::vector<counter> moved;
    for (const auto& [name, now] : later.values_) {
      if (counter each = increase_to(name, now); each.increase != 0)
        moved.push_back(std::move(each));
    }
    return moved;
  }

  /// The increase of each counter that the patterns matched, in their order, even if it is 0.
  [[nodiscard]] std::vector<counter> asked_increases() const {
    const counter_snapshot later = renewed();
    std::vector<counter> found;
    found.reserve(asked_.size());
    for (const std::string& name : asked_)
      found.push_back(increase_to(name, later.values_.at(name)));
    return found;
  }

  /// Records which counters have risen since the snapshot, which have not, and which cannot.
  void record_changes(host& end) const {
    end.counters.clear();
    end.steady_counters.clear();
    end.stuck_counters.clear();
    for (const auto& [name, now] : sources_.read_again(values_)) {
      const counter change = increase_to(name, now);
      if (change.increase != 0) end.counters.push_back(change);
      if (is_stuck(name, now)) {
        end.stuck_counters.push_back(name);
      } else if (now == values_.at(name)) {
        end.steady_counters.push_back(name);
      }
    }
  }

 private:
  [[nodiscard]] counter increase_to(const std::string& name, std::uint64_t now) const {
    return {name, increase_between(name, values_.at(name), now)};
  }

  /// Returns whether anything matched.
  bool ask_for_matches(const std::string& pattern, const counter_values& all) {
    bool matched = false;
    for (const auto& [name, value] : all) {
      if (!counter_matches(pattern, name) || is_gauge(name)) continue;
      matched = true;
      if (values_.emplace(name, value).second) asked_.push_back(name);
    }
    return matched;
  }

  [[noreturn]] void throw_absent(const port& device, const std::string& pattern) const {
    std::string remedy = fmt::format("name files under {}/", sources_.port_folder);
    if (!sources_.interfaces.empty())
      remedy += fmt::format(", or counters that ethtool -S {} shows", sources_.interfaces.front());
    throw_unsupported(
        fmt::format("`counters`: {} has no counter '{}'", device.label(), to_printable(pattern)),
        remedy);
  }

  counter_sources sources_;
  counter_values values_;
  std::vector<std::string> asked_;
};

}  // namespace verbench::detail
