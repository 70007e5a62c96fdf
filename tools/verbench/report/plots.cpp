#include <algorithm>
#include <cstddef>
#include <limits>
#include <set>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "report/numbers.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_overview_lines = 12;
constexpr std::size_t max_overview_bars = 24;
constexpr std::size_t max_line_rates = 4;

/// What a family of charts measures.
struct quantity {
  std::string_view title;
  std::string_view unit;
  figure first;
  figure second;      ///< Drawn beside the first, where there is room.
  double factor = 1;  ///< Converts the figures to `unit`.

  [[nodiscard]] bool is_latency() const { return first == figure::median_us; }
  [[nodiscard]] figure main_of(const file_test& one) const {
    return is_latency() ? one.typical_latency() : first;
  }
};

constexpr quantity latency{"Latency", "µs", figure::median_us, figure::p99_us};
constexpr quantity bandwidth{"Bandwidth", "Gb/s", figure::gbps, figure::peak_gbps};
constexpr quantity message_rate{"Message rate", "Mpps", figure::messages_per_s,
                                figure::peak_messages_per_s, 1e-6};

std::string name_in_legend(figure which) {
  switch (which) {
    case figure::median_us: return "median";
    case figure::mean_us: return "mean";
    case figure::p99_us: return "99%";
    case figure::peak_gbps:
    case figure::peak_messages_per_s: return "peak";
    default: return "average";
  }
}

/// One figure of one test in one file, and how a chart draws it.
struct trace {
  const file_test* from;
  figure which;
  std::string name;
  std::size_t pen;
};
using traces = std::vector<trace>;

bool is_sweep(const trace& one) { return one.from->sizes.size() > 1; }

bool is_bidirectional(const trace& one) {
  return results::value_of(one.from->test->options, "bidirectional") == "true";
}

/// A chart may be copied out of the page, so each caption mentions a GPU and a software device.
caption caption_for(std::string title, const traces& shown, std::vector<std::string> remarks) {
  // Where the traces differ in memory, their names say so.
  const auto label_of = [](const trace& one) { return one.from->test->memory.label(); };
  const auto is_like_first = [&](const trace& one) {
    return one.from->test->memory.on_gpu() && label_of(one) == label_of(shown.front());
  };
  if (!shown.empty() && std::ranges::all_of(shown, is_like_first))
    remarks.push_back("memory: " + label_of(shown.front()));
  std::erase(remarks, "");
  if (std::ranges::any_of(shown, [](const trace& one) { return one.from->file->software; }))
    remarks.emplace_back("software device");
  return {std::move(title), std::move(remarks)};
}

std::string if_repeated(const traces& shown, std::string_view remark) {
  return std::string(std::ranges::any_of(shown, &file_test::is_repeated, &trace::from) ? remark
                                                                                       : "");
}

enum class directions : bool { all, one };

std::vector<reference> line_rates_of(const quantity& measured, const traces& shown,
                                     directions counted) {
  if (measured.first != figure::gbps) return {};
  std::set<double> rates;
  for (const trace& one : shown) {
    const double rate = one.from->test->line_rate_gbps;
    if (rate > 0)
      rates.insert(counted == directions::one && is_bidirectional(one) ? rate / 2 : rate);
  }
  std::vector<reference> levels;
  for (const double rate : rates) {
    if (levels.size() < max_line_rates)
      levels.push_back({rate, fmt::format("line rate, {} Gb/s", compact_number(rate))});
  }
  return levels;
}

struct extent {
  double low = std::numeric_limits<double>::infinity();
  double high = 0;

  void include(const value_range& value) {
    low = std::min(low, value.low);
    high = std::max(high, value.high);
  }
};

/// The axis includes the line rate, unless that is over 20 times the highest value.
axis axis_from_zero(const quantity& measured, extent values, std::span<const reference> levels) {
  double high = values.high;
  for (const reference& level : levels) {
    if (values.high >= level.value / 20) high = std::max(high, level.value);
  }
  return {std::string(measured.unit), scale::linear(high)};
}

axis upward_axis(const quantity& measured, extent values, std::span<const reference> levels) {
  if (measured.is_latency() && values.low > 0 && values.high > 10 * values.low)
    return {std::string(measured.unit), scale::logarithmic(values.low, values.high)};
  return axis_from_zero(measured, values, levels);
}

axis size_axis(extent x) { return {"Message size", scale::of_sizes(x.low, x.high)}; }
axis tail_axis(extent x) { return {"Percentile", scale::of_tail(x.high)}; }
axis time_axis(extent x) { return {"Seconds", scale::linear_until(x.high)}; }

/// A line chart whose axes fit the points. Empty if there are no points.
std::string as_lines(const quantity& measured, const caption& heading, axis (*across)(extent),
                     std::vector<series> lines, const std::vector<reference>& levels) {
  std::erase_if(lines, [](const series& line) { return line.points.empty(); });
  if (lines.empty()) return {};
  extent x;
  extent y;
  for (const series& line : lines) {
    for (const point& each : line.points) {
      x.include({each.x});
      y.include(each.y);
    }
  }
  return line_chart(heading, across(x), upward_axis(measured, y, levels), lines, levels);
}

std::string against_size(const quantity& measured, const traces& shown, std::string remark) {
  std::vector<series> lines;
  for (const trace& one : shown)
    lines.push_back(
        {one.name, one.pen, size_curve(*one.from, one.which, measured.factor, measured.unit)});
  const caption heading =
      caption_for(fmt::format("{} against size", measured.title), shown,
                  {std::move(remark), if_repeated(shown, "shaded: range of the rounds")});
  return as_lines(measured, heading, size_axis, lines,
                  line_rates_of(measured, shown, directions::all));
}

/// A bar chart, for tests that have one size each.
std::string as_bars(const quantity& measured, const traces& shown, std::string remark) {
  std::vector<bar> bars;
  extent range;
  for (const trace& one : shown) {
    const size_rounds& only = one.from->sizes.front();
    if (const auto value = only[one.which]) {
      bars.push_back({fmt::format("{} at {}", one.name, size_name(only.size_bytes)), one.pen,
                      value->times(measured.factor)});
      range.include(bars.back().length);
    }
  }
  if (bars.empty()) return {};
  const auto levels = line_rates_of(measured, shown, directions::all);
  return bar_chart(
      caption_for(std::string(measured.title), shown,
                  {std::move(remark), if_repeated(shown, "whiskers: range of the rounds")}),
      axis_from_zero(measured, range, levels), bars, levels);
}

bool is_smaller(const size_rounds& a, const size_rounds& b) { return a.size_bytes < b.size_bytes; }

bool has_better_timeline(const size_rounds& a, const size_rounds& b) {
  return has_timeline(a) != has_timeline(b) ? has_timeline(a) : is_smaller(b, a);
}

/// Picks the first size, in the order of `comes_first`, that all traces have. If they share none,
/// picks this trace's first.
const size_rounds& size_to_show(const trace& one, const traces& shown,
                                bool (*comes_first)(const size_rounds&, const size_rounds&)) {
  const auto is_shared = [&](const size_rounds& candidate) {
    return std::ranges::all_of(shown, [&](const trace& other) {
      return std::ranges::binary_search(other.from->sizes, candidate.size_bytes, {},
                                        &size_rounds::size_bytes);
    });
  };
  return *std::ranges::min_element(
      one.from->sizes, [&](const size_rounds& a, const size_rounds& b) {
        return is_shared(a) != is_shared(b) ? is_shared(a) : comes_first(a, b);
      });
}

std::string name_at(const grouped_results& all, const trace& one, const size_rounds& size) {
  const std::string bytes = size_name(size.size_bytes);
  return all.has_several_files() ? fmt::format("{} at {}", one.from->file->label, bytes) : bytes;
}

std::string on_tail_axis(const grouped_results& all, const traces& shown) {
  std::vector<series> lines;
  bool from_table = false;
  const auto add = [&](const trace& one, const size_rounds& size, std::size_t pen) {
    lines.push_back({name_at(all, one, size), pen, tail_curve(size)});
    from_table = from_table || size.rounds.front()->histogram.empty();
  };
  for (const trace& one : shown) add(one, size_to_show(one, shown, is_smaller), one.pen);
  // With a single file, there is room for a middle size and the largest size too.
  if (const std::vector<size_rounds>& sizes = shown.front().from->sizes; !all.has_several_files()) {
    if (sizes.size() > 2) add(shown.front(), sizes[sizes.size() / 2], lines.size());
    if (sizes.size() > 1) add(shown.front(), sizes.back(), lines.size());
  }
  const caption heading =
      caption_for("Latency distribution", shown,
                  {from_table ? "three percentiles where there is no histogram" : "",
                   if_repeated(shown, "all rounds together")});
  return as_lines(latency, heading, tail_axis, lines, {});
}

std::string over_time(const grouped_results& all, const traces& shown) {
  std::vector<series> lines;
  for (const trace& one : shown) {
    const size_rounds& size = size_to_show(one, shown, has_better_timeline);
    lines.push_back({name_at(all, one, size), one.pen, time_curve(size)});
  }
  const caption heading =
      caption_for("Bandwidth over time", shown,
                  {std::ranges::any_of(shown, is_bidirectional) ? "one direction" : "",
                   if_repeated(shown, "rounds end to end"),
                   std::ranges::any_of(lines, has_range) ? "shaded: range of the intervals" : ""});
  return as_lines(bandwidth, heading, time_axis, lines,
                  line_rates_of(bandwidth, shown, directions::one));
}

/// Each file's main figure.
traces traces_of(const grouped_results& all, const test_group& test, const quantity& measured) {
  traces found;
  for (const file_test& one : test.entries) {
    const figure which = measured.main_of(one);
    // A mix has charts of its own: its size is only a mean, and its latency depends on its load.
    if (one.test->mix || !one.has(which)) continue;
    const std::string prefix = all.has_several_files() ? one.file->label + ", " : "";
    found.push_back({&one, which, prefix + name_in_legend(which), one.file->index});
  }
  return found;
}

/// Whether a second line would be visible. In a short run, the peak equals the average.
bool differs_from(const trace& first, figure second) {
  return std::ranges::any_of(first.from->test->measurements, [&](const results::measurement& each) {
    return each[second] && each[second] != each[first.which];
  });
}

std::string main_chart(const grouped_results& all, const quantity& measured, traces shown) {
  if (shown.empty()) return {};
  if (!all.has_several_files() && differs_from(shown.front(), measured.second))
    shown.push_back({shown.front().from, measured.second, name_in_legend(measured.second), 1});
  return std::ranges::any_of(shown, is_sweep) ? against_size(measured, shown, "")
                                              : as_bars(measured, shown, "");
}

std::string overview_of(const grouped_results& all, const quantity& measured) {
  traces shown;
  std::size_t tests = 0;
  for (const test_group& test : all.groups) {
    const traces own = traces_of(all, test, measured);
    if (!own.empty()) ++tests;
    for (const trace& one : own) {
      std::string name = test.name;
      if (all.has_several_files()) name += fmt::format(" ({})", one.from->file->letter);
      if (one.which == figure::mean_us) name += ", mean";
      shown.push_back({one.from, one.which, std::move(name), shown.size()});
    }
  }
  const bool sweeps = std::ranges::any_of(shown, is_sweep);
  if (tests < 2 || shown.size() > (sweeps ? max_overview_lines : max_overview_bars)) return {};
  const std::string remark = name_in_legend(measured.first);
  if (sweeps) return against_size(measured, shown, remark);
  // Bars are labelled, so their colour can show the file.
  for (trace& one : shown) one.pen = one.from->file->index;
  return as_bars(measured, shown, remark);
}

}  // namespace

std::string overview_charts(const grouped_results& all) {
  return overview_of(all, latency) + overview_of(all, bandwidth);
}

std::string charts_of(const grouped_results& all, const test_group& test) {
  std::string html;
  if (const traces shown = traces_of(all, test, latency); !shown.empty())
    html += main_chart(all, latency, shown) + on_tail_axis(all, shown);
  if (const traces shown = traces_of(all, test, bandwidth); !shown.empty()) {
    html += main_chart(all, bandwidth, shown);
    // A short run has no timeline. Show the message rate, which matters more at small sizes.
    const std::string timeline = over_time(all, shown);
    html += timeline.empty() ? main_chart(all, message_rate, traces_of(all, test, message_rate))
                             : timeline;
  }
  return html;
}

}  // namespace verbench::tools::report
