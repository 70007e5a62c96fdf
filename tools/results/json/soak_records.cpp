#include "results/json/soak_records.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include <fmt/format.h>

namespace verbench::tools::results {
namespace {

/// Above any figure, and any soak's seconds. It keeps later arithmetic from overflowing.
constexpr double max_soak_figure = 4e9;

/// Reads text of a known layout from left to right. After a mismatch, its values mean nothing.
class layout_scanner {
 public:
  explicit layout_scanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool is_good() const { return is_good_; }
  [[nodiscard]] bool matched_all() const { return is_good_ && rest_.empty(); }
  void require(bool holds) { is_good_ = is_good_ && holds; }

  /// Passes `text` if it comes next.
  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  layout_scanner& after(std::string_view text) {
    require(skip(text));
    return *this;
  }

  template <class Number>
  Number number() {
    require(!rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9');
    Number value{};
    const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(problem == std::errc{});
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return value;
  }

  double figure() {
    const auto value = number<double>();
    require(value <= max_soak_figure);
    return value;
  }

  /// A JSON string of printable ASCII without escapes.
  std::string_view plain_string() {
    const std::string_view text = after("\"").rest_.substr(0, rest_.find('"'));
    require(std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '\\'; }));
    after(text).after("\"");
    return text;
  }

  /// A JSON array with an item for each NIC.
  template <class Read>
  void column(std::vector<nic_interval>& nics, Read read) {
    std::string_view before = "[";
    for (nic_interval& nic : nics) {
      after(std::exchange(before, ","));
      read(nic);
    }
    after("]");
  }

 private:
  std::string_view rest_;
  bool is_good_ = true;
};

/// Reads 2026-01-31T12:00:00.250Z.
std::optional<wall_time> wall_time_in(std::string_view text) {
  namespace chrono = std::chrono;
  layout_scanner in(text);
  const auto year = in.number<std::uint16_t>();
  const auto month = in.after("-").number<std::uint8_t>();
  const auto day = in.after("-").number<std::uint8_t>();
  const auto hour = in.after("T").number<std::uint8_t>();
  const auto minute = in.after(":").number<std::uint8_t>();
  const double second = in.after(":").figure();
  const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  // `wall_time` counts nanoseconds in 64 bits, which end in 2262, and a soak's seconds get added.
  in.require(date.ok() && year >= 1970 && year < 2130 && hour < 24 && minute < 60 && second < 61);
  if (!in.after("Z").matched_all()) return std::nullopt;
  return chrono::sys_days(date) + chrono::hours(hour) + chrono::minutes(minute) +
         chrono::round<chrono::milliseconds>(chrono::duration<double>(second));
}

wall_time time_of_record(const json_node& record) {
  const std::optional<wall_time> time = wall_time_in(record["time"].text());
  if (!time) record["time"].throw_expected("a time such as 2026-01-31T12:00:00.250Z");
  return *time;
}

double soak_figure_in(const json_node& value) {
  if (value.number() > max_soak_figure)
    value.throw_expected(fmt::format("a number up to {:g}", max_soak_figure));
  return value.number();
}

std::uint32_t uint32_in(const json_node& value) {
  if (!std::in_range<std::uint32_t>(value.integer())) value.throw_expected("a number of 32 bits");
  return static_cast<std::uint32_t>(value.integer());
}

soak_limits read_soak_limits(const json_node& limits) {
  soak_limits found{limits["gbps"].optional_number(), limits["p99_us"].optional_number(),
                    limits["outages"].integer(), limits["tolerance_percent"].number()};
  limits["counters"].each([&](const json_node& limit) {
    found.counters.push_back({limit["pattern"].text(), limit["most"].integer()});
  });
  return found;
}

using counters_of_end = std::vector<counter> nic_interval::*;

constexpr std::array<std::pair<std::string_view, double nic_interval::*>, 3> latency_columns{{
    {"p50_us", &nic_interval::p50_us},
    {"p99_us", &nic_interval::p99_us},
    {"max_us", &nic_interval::max_us},
}};
constexpr std::array<std::pair<std::string_view, counters_of_end>, 2> counter_objects{{
    {"counters", &nic_interval::counters},
    {"peer_counters", &nic_interval::peer_counters},
}};

void add_rise(std::vector<counter>& to, std::string_view name, std::uint64_t increase) {
  if (increase != 0) to.push_back({std::string(name), increase});
}

void scan_counters(layout_scanner& in, std::vector<nic_interval>& nics, counters_of_end end) {
  for (nic_interval& nic : nics) (nic.*end).clear();
  for (std::string_view before; in.is_good() && !in.skip("}"); before = ",") {
    const std::string_view name = in.after(before).plain_string();
    in.after(":").column(
        nics, [&](nic_interval& nic) { add_rise(nic.*end, name, in.number<std::uint64_t>()); });
  }
}

}  // namespace

soak_start read_soak_start(const json_node& record) {
  check_schema(record);
  soak_start start{.time = time_of_record(record),
                   .host = record["host"].text(),
                   .peer = record["peer"].text(),
                   .interval_s = soak_figure_in(record["interval_s"]),
                   .timeout_s = soak_figure_in(record["timeout_s"]),
                   .size_bytes = uint32_in(record["size_bytes"]),
                   .limits = read_soak_limits(record["limits"])};
  if (record["duration_s"]) start.duration_s = soak_figure_in(record["duration_s"]);
  if (start.interval_s == 0) record["interval_s"].throw_expected("a number above 0");
  const json_node nics = record["nics"];
  if (nics.size() == 0 || nics.size() > max_soak_nics)
    nics.throw_expected(fmt::format("a list of 1 to {} NICs", max_soak_nics));
  nics.each([&](const json_node& nic) {
    start.nics.push_back(
        {nic["device"].text(), uint32_in(nic["port"]), nic["peer_device"].text(),
         uint32_in(nic["peer_port"]), nic["line_rate_gbps"].optional_number().value_or(0),
         nic["software"].boolean(), nic["part_id"] ? uint32_in(nic["part_id"]) : 0});
  });
  if (const json_node losses = record["limits"]["losses"]) start.limits.losses = losses.integer();
  if (const json_node unseen = record["unseen"])
    unseen.each([&](const json_node& text) { start.unseen.push_back(text.text()); });
  return start;
}

soak_interval read_soak_interval(const json_node& record, std::size_t nics) {
  soak_interval found{time_of_record(record), soak_figure_in(record["elapsed_s"]),
                      soak_figure_in(record["duration_s"]), std::vector<nic_interval>(nics)};
  const auto column = [&](const json_node& list, const auto& read) {
    if (list.size() != nics)
      list.throw_expected(fmt::format("one with an item for each of {} NICs", nics));
    auto nic = found.nics.begin();
    list.each([&](const json_node& item) { read(*nic++, item); });
  };
  column(record["gbps"],
         [](nic_interval& nic, const json_node& item) { nic.gbps = soak_figure_in(item); });
  column(record["probes"],
         [](nic_interval& nic, const json_node& item) { nic.probes = item.integer(); });
  for (const auto& latency : latency_columns) {
    column(record[latency.first], [&](nic_interval& nic, const json_node& item) {
      if (nic.probes != 0) nic.*latency.second = soak_figure_in(item);
    });
  }
  for (const auto& end : counter_objects) {
    for (const std::string& name : record[end.first].keys()) {
      column(record[end.first][name], [&](nic_interval& nic, const json_node& item) {
        add_rise(nic.*end.second, name, item.integer());
      });
    }
  }
  return found;
}

bool scan_soak_interval(std::string_view line, std::size_t nics, soak_interval& into) {
  layout_scanner in(line);
  if (!in.skip(R"({"record":"interval","time":)")) return false;
  const std::optional<wall_time> time = wall_time_in(in.plain_string());
  if (!time) return false;
  into.time = *time;
  into.elapsed_s = in.after(R"(,"elapsed_s":)").figure();
  into.duration_s = in.after(R"(,"duration_s":)").figure();
  into.nics.resize(nics);
  in.after(R"(,"gbps":)").column(into.nics, [&](nic_interval& nic) { nic.gbps = in.figure(); });
  in.after(R"(,"probes":)").column(into.nics, [&](nic_interval& nic) {
    nic.probes = in.number<std::uint64_t>();
  });
  for (const auto& latency : latency_columns) {
    in.after(",\"").after(latency.first).after("\":").column(into.nics, [&](nic_interval& nic) {
      if (nic.probes == 0) in.after("null");
      nic.*latency.second = nic.probes == 0 ? 0 : in.figure();
    });
  }
  for (const auto& [key, end] : counter_objects)
    scan_counters(in.after(",\"").after(key).after("\":{"), into.nics, end);
  return in.after("}").matched_all();
}

soak_event read_soak_event(const json_node& record, soak_event_kind kind, std::size_t nics) {
  if (record["nic"].integer() >= nics)
    record["nic"].throw_expected(fmt::format("a number below {}", nics));
  soak_event event{kind, record["nic"].integer(), time_of_record(record),
                   soak_figure_in(record["elapsed_s"])};
  if (kind == soak_event_kind::recovery) {
    event.outage_s = soak_figure_in(record["outage_s"]);
  } else {
    event.cause = record["cause"].text();
  }
  return event;
}

soak_end read_soak_end(const json_node& record) {
  const run_status status = status_in(record);
  soak_end end{time_of_record(record), soak_figure_in(record["elapsed_s"]),
               status == run_status::unfinished};
  if (const json_node problem = record["error"];
      problem || !(end.interrupted || status == run_status::ok))
    end.problem =
        error(static_cast<failure>(problem["exit_code"].exit_status()), problem["cause"].text());
  return end;
}

}  // namespace verbench::tools::results
