// A port's state, its flaps and its error counters.

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include <verbench/verbs/counters.hpp>

#include "check/judgement.hpp"

namespace verbench::tools::check {
namespace {

std::string_view without_folder(std::string_view counter) {
  return counter.substr(counter.find('/') + 1);
}

std::string times(std::uint64_t count) {
  return count == 1 ? "once" : fmt::format("{} times", count);
}

std::string period_of(const judgement& host, const counter_rise& rise) {
  if (rise.recent == rise.during_check) return "during the check";
  return fmt::format("in the last {} s", host.wanted.window.count());
}

/// A link within its specified bit error rate has a few bad symbols or frames an hour. It has no
/// need to retrain, and a pause storm that the NIC had to stop has stalled the switch.
bool is_tolerable(const counter_rise& rise, const expectations& wanted) {
  constexpr std::uint64_t bit_errors = 30;
  constexpr std::chrono::seconds period{900};
  const std::string_view counter = without_folder(rise.name);
  if (counter == "tx_pause_storm_warning_events") return true;
  if (wanted.max_errors) return rise.recent <= *wanted.max_errors;
  if (counter == "link_error_recovery" || counter == "local_link_integrity_errors" ||
      counter == "tx_pause_storm_error_events")
    return false;
  const auto periods = static_cast<std::uint64_t>(wanted.window / period);
  return rise.during_check <= bit_errors &&
         rise.recent <= bit_errors * std::max<std::uint64_t>(periods, 1);
}

void note_hidden_rises(judgement& host, const observed_port& port) {
  const port_id id = port.facts.id();
  for (const counter_rise& each : port.rises) {
    if (each.undated == 0) continue;
    host.add(verdict::ok, "errors", id,
             fmt::format("{} rose by {} between two checks that were over {} s apart",
                         without_folder(each.name), each.undated, host.wanted.window.count()),
             "check more often, or raise --window");
  }
  for (const counter_value& each : port.facts.reading.counters) {
    if (port.facts.network != "InfiniBand" || !detail::is_stuck(each.name, each.value)) continue;
    host.add(verdict::ok, "errors", id,
             fmt::format("{} is at its maximum, so it shows no more", without_folder(each.name)),
             "reset it with perfquery -R");
  }
}

}  // namespace

void judge_link(judgement& host, const observed_port& port) {
  constexpr std::string_view cable = "check its cable, its transceivers and its switch port";
  const port_facts& facts = port.facts;
  const counter_rise flaps = largest_rise(port, true).value_or(counter_rise{});
  const bool flapped = flaps.recent > host.wanted.max_flaps;
  const bool stayed_down = !facts.active() && !port.was_active;
  if (stayed_down || (!facts.active() && !flapped)) {
    host.add(verdict::bad, "state", facts.id(), "the port is " + facts.state,
             facts.state == "DOWN" ? fmt::format("{}, or list it in --unused", cable)
                                   : "run opensm, or enable the switch's subnet manager");
  }
  if (flapped) {
    host.add(verdict::bad, "flaps", facts.id(),
             fmt::format("the link went down {} {}", times(flaps.recent), period_of(host, flaps)),
             cable);
  } else if (facts.active() && !port.was_active) {
    host.add(verdict::bad, "flaps", facts.id(), "the link was down when the check began", cable);
  }
}

void judge_errors(judgement& host, const observed_port& port) {
  std::vector<counter_rise> rises = port.rises;
  std::erase_if(rises, [](const counter_rise& each) {
    return each.recent == 0 || detail::severity_of(each.name) == detail::counter_severity::flap;
  });
  if (!rises.empty()) {
    const counter_rise worst = std::ranges::max(rises, {}, [&](const counter_rise& each) {
      return std::pair(!is_tolerable(each, host.wanted), each.recent);
    });
    const bool passes = is_tolerable(worst, host.wanted);
    host.add(passes ? verdict::ok : verdict::bad, "errors", port.facts.id(),
             fmt::format("{} rose by {} {}", without_folder(worst.name), worst.recent,
                         period_of(host, worst)),
             fmt::format("{} to {}", passes ? "many more would point" : "that points",
                         detail::trouble_shown_by(worst.name)));
  }
  note_hidden_rises(host, port);
}

}  // namespace verbench::tools::check
