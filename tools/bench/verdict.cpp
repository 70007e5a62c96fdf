#include "bench/verdict.hpp"

#include <fmt/format.h>

namespace verbench::tools {

std::optional<double> figure_of(const row& done, figure wanted, const report::style& look) {
  if (done.latency) return done.latency->mean_us * look.per_us(*done.latency);
  if (!done.bandwidth) return std::nullopt;
  return wanted == figure::bandwidth ? look.in_unit(done.bandwidth->bytes_per_s)
                                     : done.bandwidth->messages_per_s / 1e6;
}

void check_limits(const result& run, const limits& required, report::bandwidth_unit unit,
                  const std::function<void(std::string_view)>& on_notice) {
  const report::style look(unit);
  const auto check = [&](const std::optional<double>& limit, figure kind, std::string_view flag,
                         std::string_view unit_name) {
    const auto better = [&](double a, double b) { return kind == figure::latency ? a < b : a > b; };
    std::optional<double> best;
    for (const row& done : run.rows) {
      const std::optional<double> own = figure_of(done, kind, look);
      if (own && (!best || better(*own, *best))) best = own;
    }
    if (limit && !best)
      on_notice(fmt::format("{} is not checked here, since this side measures nothing", flag));
    if (!limit || !best || !better(*limit, *best)) return;
    throw error(failure::missed_limit, fmt::format("the best average, {:g} {}, misses {} {:g}",
                                                   *best, unit_name, flag, *limit));
  };
  check(required.bandwidth, figure::bandwidth, "--limit_bw", look.unit_name());
  check(required.message_rate_mpps, figure::message_rate, "--limit_msgrate", "Mpps");
  check(required.latency_us, figure::latency, "--limit_lat", "usec");
}

}  // namespace verbench::tools
