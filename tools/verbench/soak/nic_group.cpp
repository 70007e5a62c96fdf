#include "soak/nic_group.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <map>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/verbs/counters.hpp>

#include "common/output.hpp"
#include "rails/balance.hpp"
#include "remote/gpus.hpp"

namespace verbench::tools::soak {
namespace {

using seconds = std::chrono::duration<double>;

/// A link that flaps is what a soak is for, so it may be down for this long when the soak starts.
constexpr std::chrono::seconds start_allowance{3};
constexpr std::chrono::milliseconds start_poll{10};

std::vector<rail> await_rails(const benchmark_arguments& args) {
  const deadline give_up = detail::after(start_allowance);
  for (;; std::this_thread::sleep_for(5 * detail::wait_slice)) {
    try {
      return pair_rails(args);
    } catch (const error& problem) {
      if (problem.kind() != failure::run_failed || detail::expired(give_up) ||
          args.opts.stop.stop_requested())
        throw;
    }
  }
}

error stuck_in_driver(std::chrono::seconds time) {
  return {failure::run_failed, fmt::format("a verbs call has not returned for {} s", time.count()),
          "see dmesg"};
}

results::soak_nic soak_nic_of(const rail& ends) {
  return {ends.local.device,     ends.local.device_port,  ends.peer.device,
          ends.peer.device_port, line_rate_gbps_of(ends), ends.local.software || ends.peer.software,
          ends.local.part_id};
}

std::vector<std::string> names_that_can_rise(const counter_values& values) {
  std::vector<std::string> names;
  for (const auto& [counter, value] : values) {
    if (!detail::is_stuck(counter, value)) names.push_back(counter);
  }
  return names;
}

/// What a port with these counters cannot show.
std::vector<std::string> lacks_of(const host& end, const counter_values& values,
                                  std::span<const counter_limit> limits) {
  std::vector<std::string> lacks;
  bool has_errors = false;
  bool has_ethtool_errors = false;
  for (const auto& [counter, value] : values) {
    if (detail::severity_of(counter) < detail::counter_severity::loss) continue;
    has_errors = true;
    has_ethtool_errors = has_ethtool_errors || counter.starts_with("ethtool/");
    if (detail::is_stuck(counter, value))
      lacks.push_back(counter + " is stuck at its maximum, until perfquery -R resets it");
  }
  if (!has_errors) {
    lacks.emplace_back("there are no error counters that verbench knows");
  } else if (end.ethernet && !has_ethtool_errors) {
    lacks.emplace_back("ethtool has no counters of bad frames or discards that verbench knows");
  }
  for (const counter_limit& limit : unmatched_limits(limits, names_that_can_rise(values)))
    lacks.push_back(fmt::format("no counter matches '{}'", to_printable(limit.pattern)));
  return lacks;
}

}  // namespace

void nic_group::begin(const arguments& args) {
  const options& opts = args.benchmark.opts;
  const std::vector<rail> rails = await_rails(args.benchmark);
  check_range("the number of NICs", rails.size(), 1, results::max_soak_nics);
  start_ = {.host = rails.front().local.name,
            .peer = rails.front().peer.name,
            .interval_s = args.interval_s,
            .duration_s = args.duration_s,
            .timeout_s = seconds(detail::stall_limit_for(opts, 0)).count(),
            .size_bytes = detail::or_default(opts.size, 0),
            .limits = args.limits};
  for (const rail& each : rails) {
    start_.nics.push_back(soak_nic_of(each));
    benchmark_arguments one = args.benchmark;
    one.opts = on_rail(opts, each);
    one.opts.on_notice = [nic = each.local.device](std::string_view text) {
      say(program_name, fmt::format("{}: {}", nic, text));
    };
    workers_.emplace_back(std::move(one));
  }
  await_load(opts);
  check_counters(rails);
  start_.time = std::chrono::system_clock::now();
  began_ = detail::steady_now();
  for (nic_worker& each : workers_) each.meter().take();
}

void nic_group::await_load(const options& opts) {
  const deadline stop_retrying = detail::after(start_allowance);
  const std::chrono::seconds longest =
      (3 * detail::stall_limit_for(opts, 0)) + gpu_start_allowance(opts) + std::chrono::minutes(1);
  const deadline give_up = detail::after(longest);
  while (!std::ranges::all_of(workers_, &nic_worker::has_begun)) {
    detail::throw_if_stopped(opts.stop);
    for (std::size_t nic = 0; nic < workers_.size(); ++nic) {
      std::optional<error> problem = workers_[nic].last_error();
      if (!problem && detail::expired(give_up)) problem = stuck_in_driver(longest);
      if (!problem || workers_[nic].has_begun()) continue;
      if (problem->kind() == failure::run_failed && !detail::expired(stop_retrying)) continue;
      throw error(problem->kind(),
                  fmt::format("{} cannot begin: {}", start_.nics[nic].device, problem->cause()),
                  problem->remedy());
    }
    std::this_thread::sleep_for(start_poll);
  }
}

/// Waits for the first readings. A verdict must not seem to cover counters that do not exist.
void nic_group::check_counters(std::span<const rail> rails) {
  const deadline give_up = detail::after(longest_silence());
  std::vector<std::string> of_any_port;
  std::map<std::pair<role, std::string>, std::vector<std::string>> nics_by_lack;
  for (std::size_t nic = 0; nic < workers_.size(); ++nic) {
    for (const role side : {role::client, role::server}) {
      const counter_values first =
          workers_[nic].counters_of(side).await_values(give_up).value_or(counter_values{});
      const host& end = side == role::client ? rails[nic].local : rails[nic].peer;
      for (std::string& lack : lacks_of(end, first, start_.limits.counters))
        nics_by_lack[{side, std::move(lack)}].push_back(nic_name(end));
      std::ranges::copy(names_that_can_rise(first), std::back_inserter(of_any_port));
    }
  }
  const std::vector<counter_limit> unmatched =
      unmatched_limits(start_.limits.counters, of_any_port);
  if (!unmatched.empty()) {
    throw_unsupported(
        fmt::format("--limit_counter '{}' matches no counter of these ports that can rise",
                    to_printable(unmatched.front().pattern)));
  }
  for (const auto& [lack, nics] : nics_by_lack) {
    start_.unseen.push_back(
        fmt::format("on the {}'s {}, {}", name(lack.first), fmt::join(nics, ", "), lack.second));
    say(program_name, start_.unseen.back());
  }
}

std::chrono::seconds nic_group::longest_silence() const {
  return std::chrono::ceil<std::chrono::seconds>(seconds(start_.timeout_s + 2));
}

double nic_group::seconds_at(deadline time) const {
  return std::max(0.0, seconds(time - began_).count());
}

std::vector<counter> nic_group::notable(std::vector<counter> increases) const {
  std::erase_if(increases, [&](const counter& each) {
    return detail::severity_of(each.name) == detail::counter_severity::none &&
           !is_limited(start_.limits.counters, each.name);
  });
  return increases;
}

results::soak_interval nic_group::take_interval(bool is_last) {
  results::soak_interval interval{.time = std::chrono::system_clock::now(),
                                  .elapsed_s = elapsed_s()};
  interval.duration_s =
      interval.elapsed_s - std::exchange(last_interval_end_s_, interval.elapsed_s);
  for (nic_worker& each : workers_) interval.nics.push_back(each.meter().take());
  for (nic_worker& each : workers_) {
    each.counters_of(role::client).ask();
    each.counters_of(role::server).ask();
  }
  const seconds patience =
      is_last ? seconds(longest_silence()) : seconds(std::min(start_.interval_s / 2, 1.0));
  const deadline give_up = detail::after(std::chrono::round<std::chrono::nanoseconds>(patience));
  for (std::size_t nic = 0; nic < workers_.size(); ++nic) {
    interval.nics[nic].counters = notable(workers_[nic].counters_of(role::client).take(give_up));
    interval.nics[nic].peer_counters =
        notable(workers_[nic].counters_of(role::server).take(give_up));
  }
  return interval;
}

std::vector<results::soak_event> nic_group::take_events() {
  std::vector<results::soak_event> events;
  for (std::size_t nic = 0; nic < workers_.size(); ++nic) {
    for (nic_event& each : workers_[nic].take_events()) {
      const auto ago = detail::steady_now() - each.time;
      events.push_back({each.kind, nic, std::chrono::system_clock::now() - ago,
                        seconds_at(each.time), std::move(each.cause),
                        seconds(each.outage).count()});
    }
  }
  return events;
}

std::optional<error> nic_group::finish() {
  if (!owned_workers_) return std::nullopt;
  constexpr std::chrono::seconds longest{15};
  const auto await_end = [&](std::chrono::seconds limit) {
    const deadline give_up = detail::after(limit);
    while (!std::ranges::all_of(workers_, &nic_worker::has_ended) && !detail::expired(give_up))
      std::this_thread::sleep_for(start_poll);
  };
  for (nic_worker& each : workers_) each.finish();
  await_end(longest_silence());
  for (nic_worker& each : workers_) each.abandon();
  await_end(longest);
  const auto stuck = std::ranges::find_if_not(workers_, &nic_worker::has_ended);
  if (stuck == workers_.end()) return std::nullopt;
  // A thread that is stuck cannot be joined, and still uses its worker if it ever wakes.
  [[maybe_unused]] const auto* const kept_until_exit = owned_workers_.release();
  const results::soak_nic& nic = start_.nics.at(static_cast<std::size_t>(stuck - workers_.begin()));
  const error problem = stuck_in_driver(longest);
  return error(problem.kind(), fmt::format("{} cannot end: {}", nic.device, problem.cause()),
               problem.remedy());
}

}  // namespace verbench::tools::soak
