#pragma once
// The table of a mix. Each row of the result is a line for all requests, and one for each class.

#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>

namespace verbench::detail {

inline std::string mix_line(std::string_view load, std::string_view what, std::string_view rate,
                            std::string_view gbps, const std::optional<latency_figures>& time,
                            std::string_view remark = {}) {
  std::string text = fmt::format(" {:<18} {:<22} {:>12} {:>9}", load, what, rate, gbps);
  for (const auto figure : {&latency_figures::median_us, &latency_figures::p99_us,
                            &latency_figures::p99_9_us, &latency_figures::max_us})
    text += time ? fmt::format(" {:>11.2f}", *time.*figure) : fmt::format(" {:>11}", "-");
  text += fmt::format(" {:>10}", time ? time->samples : 0);
  return remark.empty() ? text + '\n' : fmt::format("{}  {}\n", text, remark);
}

inline std::string offered_text(const std::optional<load_figures>& load) {
  if (!load) return "closed loop";
  if (!load->share_of_highest) return fmt::format("{:.0f}", load->offered_per_s);
  return fmt::format("{:.0f} ({:.3g}%)", load->offered_per_s, *load->share_of_highest * 100);
}

inline std::string_view load_remark(const std::optional<load_figures>& load) {
  if (load && load->overloaded) return "not carried";
  if (!load || !load->meets_slo) return {};
  if (!load->slo_us) return "too few samples for the SLO";
  return *load->meets_slo ? "meets the SLO" : "misses the SLO";
}

inline std::string mix_header(role side) {
  const std::string rates = fmt::format("{:>12} {:>9}", "requests/s", "Gb/s");
  if (side == role::server) return ' ' + rates + '\n';
  return fmt::format(" {:<18} {:<22} {} {:>11} {:>11} {:>11} {:>11} {:>10}\n", "offered/s", "class",
                     rates, "p50[usec]", "p99[usec]", "p99.9[usec]", "max[usec]", "samples");
}

/// A server knows only the rate of all requests together.
inline std::string mix_lines(role side, const row& done) {
  const auto whole = [](double value) { return fmt::format("{:.0f}", value); };
  const auto gbps = [](double bytes_per_s) { return fmt::format("{:.3f}", bytes_per_s * 8 / 1e9); };
  const bandwidth_figures rate = done.bandwidth.value_or(bandwidth_figures{});
  if (side == role::server)
    return fmt::format(" {:>12} {:>9}\n", whole(rate.messages_per_s), gbps(rate.bytes_per_s));
  const bool has_one_class = done.classes.size() == 1;
  std::string text = mix_line(
      offered_text(done.load), has_one_class ? verb_and_size(done.classes.front().of) : "all",
      whole(rate.messages_per_s), gbps(rate.bytes_per_s), done.latency, load_remark(done.load));
  for (const class_figures& each : done.classes) {
    if (has_one_class) break;
    text += mix_line("", "  " + verb_and_size(each.of), whole(each.messages_per_s),
                     gbps(each.bytes_per_s()), each.latency);
  }
  if (const auto& probe = done.probe) {
    const std::string what = "probe " + verb_and_size(probe->of);
    text += mix_line("", what, "", "", probe->latency) +
            mix_line("", what + " idle", "", "", probe->idle_latency);
  }
  return text;
}

}  // namespace verbench::detail

namespace verbench::report {

/// What a client found out about its SLO, in one sentence. Empty if it had none.
inline std::string slo_verdict(const result& run) {
  if (!run.settings.slo || run.side == role::server || run.rows.empty()) return {};
  const std::string slo = to_text(*run.settings.slo);
  const std::optional<double> highest = highest_load_within_slo(run);
  if (run.settings.load_per_s) {
    return fmt::format("a load of {} requests/s {} {}", *run.settings.load_per_s,
                       highest ? "meets" : "misses", slo);
  }
  if (!highest) return "no load that was tried meets " + slo;
  return fmt::format("the highest load that meets {} is {:.0f} requests/s", slo, *highest);
}

}  // namespace verbench::report
