#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/mix/sections.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::report {
namespace {

/// With more files, the names of their marks would cover the curves.
constexpr std::size_t max_marked_files = 3;
/// A sweep's distributions are those of the carried step that is nearest to this share.
constexpr double distribution_share = 0.5;

struct drawn_mix {
  const file_test* from;
  std::vector<mix_part> parts;

  [[nodiscard]] const results::saved_mix& mix() const { return *from->test->mix; }
};

caption mix_caption(std::string title, std::span<const drawn_mix> shown,
                    std::vector<std::string> remarks, std::string_view on_rounds) {
  const auto any_of = [&](auto is_so) {
    return std::ranges::any_of(shown, is_so, &drawn_mix::from);
  };
  if (any_of(&file_test::is_repeated)) remarks.emplace_back(on_rounds);
  if (const results::test_memory& memory = shown.front().from->test->memory; memory.on_gpu())
    remarks.push_back("memory: " + memory.label());
  if (any_of([](const file_test* one) { return one->file->software; }))
    remarks.emplace_back("software device");
  std::erase(remarks, "");
  return {std::move(title), std::move(remarks)};
}

/// Removes the lines that have no points.
axis latency_axis(std::vector<series>& lines, std::span<const reference> levels) {
  std::erase_if(lines, [](const series& line) { return line.points.empty(); });
  double low = std::numeric_limits<double>::infinity();
  double high = 0;
  for (const series& line : lines) {
    for (const point& each : line.points) {
      low = std::min(low, each.y.low);
      high = std::max(high, each.y.high);
    }
  }
  for (const reference& level : levels) {
    low = std::min(low, level.value);
    high = std::max(high, level.value);
  }
  return {"µs", low > 0 && high > 10 * low ? scale::logarithmic(low, high) : scale::linear(high)};
}

double highest_x(std::span<const series> lines) {
  double high = 0;
  for (const series& line : lines) {
    for (const point& each : line.points) high = std::max(high, each.x);
  }
  return high;
}

// Latency under load.

std::string percentile_title(double percentile) { return fmt::format("p{:.9g}", percentile); }

/// Any percentile but the usual three is known only if it is the SLO's.
std::optional<value_range> latency_at(const drawn_mix& one, const mix_part& part,
                                      double percentile) {
  for (const auto& [known, which] :
       {std::pair{50.0, figure::median_us}, {99.0, figure::p99_us}, {99.9, figure::p99_9_us}}) {
    if (std::abs(percentile - known) < 1e-9) return carried_rounds(part)[which];
  }
  if (!one.mix().slo || one.mix().slo->percentile != percentile) return std::nullopt;
  std::vector<double> values;
  for (const mix_row* row : part.rounds) {
    if (!row->is_overloaded() && row->load->slo_us) values.push_back(*row->load->slo_us);
  }
  if (values.empty()) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(values);
  return value_range{*results::median_of(std::move(values)), low, high};
}

bool is_plain_step(const mix_part& part) {
  return part.first().share() && !part.first().refines_slo();
}

/// For a class too, x is the rate of all requests.
std::vector<point> load_curve(const drawn_mix& one, std::string_view requests, double percentile) {
  std::vector<point> points;
  std::optional<value_range> rate;
  for (const mix_part& part : one.parts) {
    // All requests come before the classes and the probe of the same step.
    if (part.first().subject == mix_subject::whole)
      rate = carried_rounds(part)[figure::messages_per_s];
    if (!is_plain_step(part) || part.first().requests != requests || !rate) continue;
    const std::optional<value_range> us = latency_at(one, part, percentile);
    if (!us) continue;
    points.push_back(
        {rate->middle, *us,
         fmt::format("{} load, {} requests/s: {} µs", results::share_text(*part.first().share()),
                     rounded(rate->middle), rounded(us->middle))});
  }
  return points;
}

std::string overload_remark(std::span<const drawn_mix> shown) {
  std::set<double> shares;
  for (const drawn_mix& one : shown) {
    for (const mix_row& row : one.mix().rows) {
      if (row.is_overloaded() && row.share() && !row.refines_slo()) shares.insert(*row.share());
    }
  }
  std::vector<std::string> names;
  names.reserve(shares.size());
  for (const double share : shares) names.push_back(results::share_text(share));
  if (names.empty()) return {};
  return fmt::format("left out: overloaded rounds at {}", fmt::join(names, ", "));
}

struct load_references {
  std::vector<reference> levels;
  std::vector<reference> marks;

  void add_highest_rate(const drawn_mix& one, const std::string& prefix) {
    if (one.from->sizes.empty()) return;
    if (const auto rate = one.from->sizes.front()[figure::messages_per_s])
      marks.push_back({rate->middle, prefix + "highest rate"});
  }

  void add_slo(const drawn_mix& one, const std::string& prefix, bool is_marked) {
    const results::latency_objective& slo = *one.mix().slo;
    if (std::ranges::count(levels, slo.name(), &reference::name) == 0)
      levels.push_back({slo.limit_us, slo.name()});
    if (const auto load = results::slo_load_of(one.mix()); is_marked && load > 0.0)
      marks.push_back({*load, fmt::format("{}SLO met to {}", prefix, rounded(*load))});
  }
};

std::string load_chart(std::string title, std::span<const drawn_mix> shown,
                       std::vector<series> lines, load_references drawn) {
  const axis upward = latency_axis(lines, drawn.levels);
  if (lines.empty()) return {};
  std::ranges::sort(drawn.marks, {}, &reference::value);
  const double high =
      std::max(highest_x(lines), drawn.marks.empty() ? 0 : drawn.marks.back().value);
  axis across{"Achieved requests/s", scale::linear(high)};
  // Longer labels would run into each other.
  if (constexpr double million = 1e6; high > 10 * million) {
    across.title = "Achieved requests/s, millions";
    for (tick& each : across.along.ticks) each.label = compact_number(each.value / million);
  }
  return line_chart(
      mix_caption(std::move(title), shown, {overload_remark(shown)}, "shaded: range of the rounds"),
      across, upward, lines, drawn.levels, drawn.marks);
}

std::set<double> percentiles_of(std::span<const drawn_mix> sweeps) {
  std::set<double> found{50, 99, 99.9};
  for (const drawn_mix& one : sweeps) {
    if (one.mix().slo) found.insert(one.mix().slo->percentile);
  }
  return found;
}

/// In the order in which they first occur.
std::vector<std::string> requests_of(std::span<const drawn_mix> shown) {
  std::vector<std::string> names;
  for (const drawn_mix& one : shown) {
    for (const mix_part& part : one.parts) {
      const mix_row& row = part.first();
      const bool is_stream = row.subject != mix_subject::whole && row.subject != mix_subject::slo;
      if (is_stream && names.size() < pen_count && std::ranges::count(names, row.requests) == 0)
        names.push_back(row.requests);
    }
  }
  return names;
}

std::string curves_of_one_sweep(std::span<const drawn_mix> sweeps) {
  const drawn_mix& one = sweeps.front();
  load_references drawn;
  drawn.add_highest_rate(one, "");
  std::vector<series> classes;
  for (const std::string& requests : requests_of(sweeps))
    classes.push_back({requests, classes.size(), load_curve(one, requests, 99)});
  const std::string by_class =
      classes.size() < 2 ? "" : load_chart("p99 of each class under load", sweeps, classes, drawn);

  std::vector<series> lines;
  for (const double percentile : percentiles_of(sweeps)) {
    lines.push_back({percentile_title(percentile), lines.size(),
                     load_curve(one, results::all_requests, percentile)});
  }
  if (one.mix().slo) drawn.add_slo(one, "", true);
  return load_chart("Latency under load", sweeps, lines, drawn) + by_class;
}

/// Each file keeps its pen, so each percentile needs a chart.
std::string overlaid_sweeps(std::span<const drawn_mix> sweeps) {
  const bool is_marked = sweeps.size() <= max_marked_files;
  std::string html;
  for (const double percentile : percentiles_of(sweeps)) {
    std::vector<series> lines;
    load_references drawn;
    for (const drawn_mix& one : sweeps) {
      const input_file& file = *one.from->file;
      lines.push_back({file.label, file.index, load_curve(one, results::all_requests, percentile)});
      if (one.mix().slo && one.mix().slo->percentile == percentile) {
        drawn.add_slo(one, file.letter + ": ", is_marked);
      } else if (is_marked) {
        drawn.add_highest_rate(one, file.letter + ": ");
      }
    }
    html += load_chart("Latency under load, " + percentile_title(percentile), sweeps, lines, drawn);
  }
  return html;
}

// Distributions.

/// Has no points if the requests have no latency in a carried round.
series distribution_of(const drawn_mix& one, std::string_view requests, std::size_t pen) {
  const mix_part* best = nullptr;
  const auto distance = [](const mix_part& part) {
    return std::abs(part.first().share().value_or(1e9) - distribution_share);
  };
  for (const mix_part& part : one.parts) {
    if (part.first().requests != requests || part.first().refines_slo() || part.carried().empty())
      continue;
    if (best == nullptr || distance(part) < distance(*best)) best = &part;
  }
  if (best == nullptr) return {};
  return {best->first().part, pen, tail_curve(carried_rounds(*best))};
}

std::string distribution_chart(std::string title, std::span<const drawn_mix> shown,
                               std::vector<series> lines) {
  const axis upward = latency_axis(lines, {});
  if (lines.empty()) return {};
  return line_chart(mix_caption(std::move(title), shown, {}, "all carried rounds together"),
                    {"Percentile", scale::of_tail(highest_x(lines))}, upward, lines, {});
}

std::string distributions(const grouped_results& all, std::span<const drawn_mix> shown) {
  std::vector<series> together;
  std::string html;
  for (const std::string& requests : requests_of(shown)) {
    if (!all.has_several_files()) {
      together.push_back(distribution_of(shown.front(), requests, together.size()));
      continue;
    }
    std::vector<series> files;
    for (const drawn_mix& one : shown) {
      series& line = files.emplace_back(distribution_of(one, requests, one.from->file->index));
      line.name = fmt::format("{}, {}", one.from->file->label, line.name);
    }
    html += distribution_chart("Latency distribution of " + requests, shown, std::move(files));
  }
  return html + distribution_chart("Latency distribution", shown, std::move(together));
}

}  // namespace

std::string mix_charts(const grouped_results& all, const test_group& test) {
  std::vector<drawn_mix> shown;
  std::vector<drawn_mix> sweeps;
  for (const file_test& one : test.entries) {
    if (!one.test->mix) continue;
    shown.push_back({&one, parts_of(*one.test->mix)});
    if (one.test->mix->is_sweep) sweeps.push_back(shown.back());
  }
  std::string html;
  if (!sweeps.empty())
    html = all.has_several_files() ? overlaid_sweeps(sweeps) : curves_of_one_sweep(sweeps);
  return html + distributions(all, shown);
}

}  // namespace verbench::tools::report
