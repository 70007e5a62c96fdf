#pragma once
// The file of --out_json, in perftest's JSON format.

#include <algorithm>
#include <array>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <verbench/measure/result.hpp>
#include <verbench/report/banner.hpp>

#include "bench/arguments.hpp"
#include "bench/verdict.hpp"

namespace verbench::tools {

using nlohmann::ordered_json;

/// Rounds as the table does.
inline double rounded(double value, int decimals = 2) {
  return std::stod(fmt::format("{:.{}f}", value, decimals));
}

inline ordered_json classic_test_info(const result& run) {
  std::string title = report::title(run);
  std::ranges::replace(title, ' ', '_');
  ordered_json info{{"test", title}};
  if (const auto vector = run.settings.completion_vector)
    info["Test with events"] = fmt::format("Using {}_comp{}", run.local.device, *vector);
  if (run.settings.multicast) info["MultiCast_runs"] = "on UD";
  for (const report::banner_item& item : report::banner_items(run)) {
    if (item.key == "Data_ex_method" && run.local.memory.kind == memory_kind::cuda)
      info["cuda_device"] = run.local.memory.ordinal.value_or(0);
    info[std::string(item.key)] =
        item.is_number ? ordered_json(std::stoull(item.value)) : ordered_json(item.value);
  }
  return info;
}

inline ordered_json classic_results(const result& run, const row& done,
                                    const output_options& shown) {
  const report::style& look = shown.look;
  const bool timed = run.settings.duration_s != 0;
  ordered_json found;
  if (shown.only) {
    const std::array keys{"bw_avg", "msgRate_avg", timed ? "t_avg" : "avg_lat"};
    found[keys.at(static_cast<std::size_t>(*shown.only))] =
        rounded(figure_of(done, *shown.only, look).value_or(0), 6);
  } else {
    found = {{"MsgSize", done.size}, {"n_iterations", done.iterations}};
  }
  if (const auto& rate = done.bandwidth; rate && !shown.only) {
    const double average = look.in_unit(rate->bytes_per_s);
    const int decimals = look.unit == report::bandwidth_unit::gigabits && average < 0.1 ? 6 : 2;
    found["BW_peak"] = rounded(look.peak_of(*rate), decimals);
    found["BW_average"] = rounded(average, decimals);
    found["MsgRate"] = rounded(rate->messages_per_s / 1e6, 6);
  }
  if (const auto& time = done.latency; time && !shown.only) {
    const auto add = [&](const char* key, double us) {
      found[key] = rounded(us * look.per_us(*time));
    };
    if (timed) {
      add("t_avg", time->mean_us);
      found["tps_average"] = rounded(time->round_trips_per_s);
    } else {
      add("t_min", time->min_us);
      add("t_max", time->max_us);
      add("t_typical", time->median_us);
      add("t_avg", time->mean_us);
      add("t_stdev", time->stdev_us);
      add("percentile_99", time->p99_us);
      add("percentile_99.9", time->p99_9_us);
    }
  }
  if (look.cpu) found["CPU_util"] = rounded(done.cpu_share * 100);
  return found;
}

/// The text of --out_json: one row, with perftest's keys, one key on each line.
inline std::string classic_json(const result& run, const row& done, const output_options& shown) {
  const ordered_json whole{{"test_info", classic_test_info(run)},
                           {"results", classic_results(run, done, shown)}};
  return whole.dump(0, ' ', true, ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace verbench::tools
