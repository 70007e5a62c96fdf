// The loopback run, and the memlock limit that can stop it.

#include <algorithm>

#include <fmt/format.h>

#include "check/judgement.hpp"
#include "check/speed.hpp"

namespace verbench::tools::check {
namespace {

/// The limit is to blame if it is finite, and no port got past it. The library's errors name it
/// wherever it can be the cause.
bool memlock_stopped_loopback(const judgement& host) {
  const auto hit_limit = [](const observed_port& port) {
    return port.loopback_setback &&
           port.loopback_setback->cause.find("memlock limit") != std::string::npos;
  };
  const auto ran = [](const observed_port& port) { return !port.loopbacks.empty(); };
  return host.seen.memlock_bytes && std::ranges::any_of(host.seen.ports, hit_limit) &&
         std::ranges::none_of(host.seen.ports, ran);
}

std::string cause_of(const shortfall& slow) {
  return fmt::format("loopback {:.3g} Gb/s, but {}", slow.gbps,
                     slow.is_expectation
                         ? fmt::format("{:g} Gb/s is expected", slow.wanted_gbps)
                         : fmt::format("siblings carry {:.3g} Gb/s", slow.wanted_gbps));
}

void judge_shortfall(judgement& host, const observed_port& port, const shortfall& slow) {
  const trait& property = trait_named("loopback-rate");
  const auto add = [&](verdict weight, std::string_view excuse, std::string_view remedy) {
    host.add(weight, property.key, port.facts.id(), cause_of(slow) + std::string(excuse), remedy);
  };
  constexpr std::string_view when_idle = "check again when the host is idle";
  constexpr std::string_view more_time =
      "raise --timeout, because there was no time for a second run";
  // An excuse does not show that the port can do what was asked, or is fit to be the standard.
  const verdict excused = slow.is_expectation || host.args.save ? verdict::unknown : verdict::ok;
  if (slow.why == shortfall::reason::busy_cpus) {
    add(excused, ", which busy CPUs can explain", when_idle);
  } else if (slow.why == shortfall::reason::other_traffic) {
    add(excused, ", and other programs use the port", when_idle);
  } else if (slow.why == shortfall::reason::shared_pcie) {
    add(excused, ", which its shared PCIe link can explain", more_time);
  } else if (port.loopbacks.size() < 2) {
    add(verdict::unknown, "", more_time);
  } else {
    add(verdict::bad, "", property.remedy);
  }
}

}  // namespace

void judge_memlock(judgement& host) {
  constexpr std::string_view remedy = "raise it with ulimit -l, limits.conf or LimitMEMLOCK=";
  if (!host.seen.memlock_bytes) return;
  const std::string limit = fmt::format("the memlock limit is {} bytes", *host.seen.memlock_bytes);

  if (host.wanted.memlock_bytes > host.seen.memlock_bytes) {
    const bool is_finite = host.wanted.memlock_bytes != unlimited_memlock;
    host.add(verdict::bad, "memlock", {},
             fmt::format("{}, but {} is expected", limit,
                         is_finite ? std::to_string(*host.wanted.memlock_bytes) : "unlimited"),
             remedy);
  } else if (memlock_stopped_loopback(host)) {
    host.add(verdict::bad, "memlock", {}, limit + ", too low for the loopback", remedy);
  } else if (!host.wanted.memlock_bytes) {
    host.add(verdict::ok, "memlock", {}, limit + ", and most jobs need it unlimited", remedy);
  }
}

void judge_loopback(judgement& host, const observed_port& port) {
  const port_id id = port.facts.id();
  if (std::optional<setback> problem = port.loopback_setback) {
    if (memlock_stopped_loopback(host)) return;
    if (problem->cause.find("the loopback") == std::string::npos)
      problem->cause.insert(0, "loopback: ");
    return host.add("loopback", id, *problem);
  }
  if (const auto slow = shortfall_of(port, host.seen, host.wanted, yardstick::usual))
    return judge_shortfall(host, port, *slow);
  if (!host.args.save) return;
  if (const auto slow = shortfall_of(port, host.seen, host.wanted, yardstick::best_sibling)) {
    host.add(verdict::unknown, "loopback-rate", id,
             fmt::format("loopback {:.3g} Gb/s, but the best sibling carries {:.3g} Gb/s",
                         slow->gbps, slow->wanted_gbps),
             "save another host, or give --loopback-rate");
  }
}

}  // namespace verbench::tools::check
