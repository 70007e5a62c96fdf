#include "mpi/fabric/output.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/counted.hpp"
#include "common/escape.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

constexpr std::size_t max_list_lines = 20;

std::string_view unit_of(const arguments& args) {
  return args.metric.is_latency ? "usec" : args.benchmark.output.look.unit_name();
}

double in_display_unit(const arguments& args, double figure) {
  return args.metric.is_latency ? figure : args.benchmark.output.look.in_unit(figure * 1e9 / 8);
}

/// With two decimals, or with three significant digits if those would hide it, as for atomics.
std::string figure_text(const arguments& args, double figure) {
  const double shown = in_display_unit(args, figure);
  return shown > 0 && shown < 0.1 ? fmt::format("{:.3g}", shown) : fmt::format("{:.2f}", shown);
}

std::string rank_label(std::span<const member> members, rank one) {
  const host& self = members[one].identity;
  if (self.device.empty())
    return fmt::format("rank {}{}", one, self.name.empty() ? "" : " (" + self.name + ')');
  const std::optional<std::uint32_t>& gpu = self.memory.ordinal;
  return fmt::format("rank {} ({}, {} port {}{})", one, self.name, self.device, self.device_port,
                     gpu ? fmt::format(", GPU {}", *gpu) : "");
}

/// Prints at most `max_list_lines` items.
template <class Item>
std::string list_of(std::string_view title, const std::vector<Item>& items,
                    const auto& format_item) {
  if (items.empty()) return {};
  std::string text = fmt::format("{}:\n", title);
  for (const Item& item : std::span(items).first(std::min(items.size(), max_list_lines)))
    text += "  " + to_printable(format_item(item)) + '\n';
  if (items.size() <= max_list_lines) return text;
  return text + fmt::format("  and {} more, which --json keeps\n", items.size() - max_list_lines);
}

std::string spread_table(const scan_output& scan) {
  const std::map<distance, std::vector<double>> figures = scan.figures_by_distance();
  if (figures.empty()) return {};
  std::size_t width = 14;
  for (const auto& [apart, worst_first] : figures)
    width = std::max(width, scan.places.name_of(apart).size());
  std::string text = fmt::format(" {:<{}}{:>8}{:>12}{:>12}{:>12}{:>12}{:>12}\n",
                                 fmt::format("[{}]", unit_of(scan.args)), width, "runs", "worst",
                                 "5%", "median", "95%", "best");
  for (const auto& [apart, worst_first] : figures) {
    text += fmt::format(" {:<{}}{:>8}", scan.places.name_of(apart), width, worst_first.size());
    for (const std::size_t percent : {0U, 5U, 50U, 95U, 100U}) {
      const double figure = worst_first[(((worst_first.size() - 1) * percent) + 50) / 100];
      text += fmt::format("{:>12}", figure_text(scan.args, figure));
    }
    text += '\n';
  }
  return text;
}

/// The total bandwidth. It is meaningful only for concurrent streams of the same duration.
std::string total_line(const scan_output& scan) {
  const arguments& args = scan.args;
  if (!args.schedule.is_concurrent() || args.metric.is_latency || !args.benchmark.opts.duration_s)
    return {};
  double total = 0;
  for (const flow_record& one : scan.found.records)
    total += one.is_probe ? 0 : figure_of(one.first).value_or(0);
  return fmt::format("All at once: {} {}\n", figure_text(args, total / scan.found.steps),
                     unit_of(args));
}

std::string separate_rails_line(const scan_output& scan) {
  const findings& found = scan.found;
  if (found.separate_rails.empty()) return {};
  std::vector<std::string> groups;
  groups.reserve(found.separate_rails.size());
  for (const auto& rails : found.separate_rails)
    groups.push_back(fmt::format("{}", fmt::join(rails, "+")));
  const bool is_listed = scan.args.schedule.pattern == pattern::listed;
  return fmt::format("Rails {} do not reach each other{}\n", fmt::join(groups, ", "),
                     is_listed ? "" : ", so no pair crosses between them");
}

std::string congestion_line(const findings& found) {
  if (found.congested_share == 0) return {};
  return fmt::format(
      "Congestion: {:.0f}% of the runs between switches were slow only under load, as "
      "when flows share an uplink; with ECMP, try -q 8\n",
      100 * found.congested_share);
}

std::string paths_line(const scan_output& scan) {
  if (scan.args.labels == 0) return {};
  const auto flows = std::ranges::count_if(
      scan.found.records, [](const flow_record& one) { return one.pair.label == 1; });
  return fmt::format("Paths: flow labels 1 to {}, each in {}\n", scan.args.labels,
                     counted(static_cast<std::size_t>(flows), "run"));
}

std::vector<const flow_record*> records_where(const findings& found, bool failed) {
  std::vector<const flow_record*> chosen;
  for (const flow_record& one : found.records) {
    if (!one.first.problem.empty() && one.first.values.empty() == failed) chosen.push_back(&one);
  }
  return chosen;
}

std::vector<rank> absent_ranks(std::span<const member> members) {
  std::vector<rank> absent;
  for (rank each = 0; each < members.size(); ++each) {
    if (!members[each].problem.empty()) absent.push_back(each);
  }
  return absent;
}

/// The ranks that could have run, but were in no pair. --pairs need not name every rank.
std::vector<rank> untested_ranks(const scan_output& scan) {
  std::vector<rank> untested;
  if (scan.args.schedule.pattern == pattern::listed) return untested;
  std::vector<bool> has_run(scan.members.size());
  for (const flow_record& one : scan.found.records)
    has_run[one.pair.from] = has_run[one.pair.to] = true;
  for (rank each = 0; each < has_run.size(); ++each) {
    if (!has_run[each] && scan.members[each].problem.empty()) untested.push_back(each);
  }
  return untested;
}

std::string outlier_evidence(const scan_output& scan, const outlier& one) {
  if (scan.found.fails(one)) return scan.found.records[one.records.front()].first.reasons();
  const std::vector<std::size_t> runs = scan.found.nearest_runs(one);
  run_result figures;
  for (const std::size_t index : runs) {
    const flow_record& run = scan.found.records[index];
    if (const std::optional<double> figure = run.again ? run.again : figure_of(run.first))
      figures.values.push_back(*figure);
  }
  const std::optional<double> reference =
      scan.found.reference_value(scan.found.records[runs.front()].apart);
  return fmt::format("{} {}, where a good pair has {}",
                     figure_text(scan.args, figure_of(figures).value_or(0)), unit_of(scan.args),
                     figure_text(scan.args, reference.value_or(0)));
}

/// What the outlier blames, in the words before "fails" or "is slow".
std::string culprit_of(const scan_output& scan, const outlier& one) {
  using enum outlier::kind;
  std::string first = rank_label(scan.members, one.ranks.front());
  const std::string last = rank_label(scan.members, one.ranks.back());
  if (one.type == link) return fmt::format("between {} and {}, it", first, last);
  if (one.type == direction) return fmt::format("from {} to {}, it", first, last);
  if (one.type == spine || one.type == path) return one.subject;
  if (one.type == rail || one.type == leaf) {
    return fmt::format("{} ({}, such as {})", one.subject, counted(one.ranks.size(), "rank"),
                       port_name_of(scan.members[one.ranks.front()].identity));
  }
  if (one.ranks.size() == 1) return first;
  return fmt::format("{} (ranks {})", one.subject, fmt::join(one.ranks, ", "));
}

/// On RoCE a port on the wrong rail has another subnet's address, so pings cannot locate it. What
/// shows is two NICs of one host that are up and reach nobody.
std::string swap_hint(const scan_output& scan, const outlier& one) {
  const auto is_cut_off = [&](const outlier& each) {
    return each.type == outlier::kind::nic && scan.members[each.ranks.front()].identity.ethernet &&
           scan.found.fails(each);
  };
  if (!is_cut_off(one)) return {};
  const auto other = std::ranges::find_if(scan.found.outliers, [&](const outlier& each) {
    return &each != &one && is_cut_off(each) &&
           scan.places.same_host({each.ranks.front(), one.ranks.front()});
  });
  if (other == scan.found.outliers.end()) return {};
  const host& end = scan.members[other->ranks.front()].identity;
  return fmt::format(". Its cable may be swapped with that of {} port {}", end.device,
                     end.device_port);
}

}  // namespace

std::array<std::string, 2> scan_output::commands_for(const outlier& path) const {
  const flow pair = found.records[path.records.front()].pair;
  const auto command_on = [&](rank end) {
    const host& self = members[end].identity;
    std::vector<std::string> words = args.command;
    words.insert(words.end(), {"-d", self.device, "-i", std::to_string(self.device_port),
                               "--flow_label", std::to_string(pair.label)});
    if (end == pair.from) words.push_back(members[pair.to].identity.name);
    std::ranges::transform(words, words.begin(), shell_word);
    return fmt::format("{}", fmt::join(words, " "));
  };
  return {command_on(pair.to), command_on(pair.from)};
}

std::string scan_output::outlier_text(const outlier& one) const {
  const std::string_view heading = results::info_of(one.type).heading;
  if (one.records.empty()) return fmt::format("{}: {} {}", heading, one.subject, one.detail);
  const std::string text = fmt::format(
      "{}: {} {}{}{}: {}", heading, culprit_of(*this, one), found.fails(one) ? "fails" : "is slow",
      one.detail.empty() ? "" : " ", one.detail, outlier_evidence(*this, one));
  if (one.type != outlier::kind::path) return text + swap_hint(*this, one);
  const auto [server, client] = commands_for(one);
  return fmt::format("{}. To reproduce it, run `{}` on {}, and then `{}` on {}", text, server,
                     members[one.ranks.back()].identity.name, client,
                     members[one.ranks.front()].identity.name);
}

std::map<distance, std::vector<double>> scan_output::figures_by_distance() const {
  std::map<distance, std::vector<double>> figures;
  for (const flow_record& one : found.records) {
    const std::optional<double> figure = figure_of(one.first);
    if (figure && !one.is_probe) figures[one.apart].push_back(*figure);
  }
  for (auto& [apart, values] : figures)
    std::ranges::sort(values, [&](double a, double b) { return args.metric.better(b, a); });
  return figures;
}

std::string scan_output::text() const {
  std::string text = fmt::format(
      "{}{}, {}: {} on {}{}{}, {}\n", args.memory.labelled(args.test),
      runs.size_bytes != 0 ? fmt::format(" at {} bytes", runs.size_bytes) : "",
      name(args.schedule.pattern), counted(members.size(), "rank"), counted(places.hosts(), "host"),
      places.hosts() > 1 && places.rails() > 1 ? fmt::format(", {} rails", places.rails()) : "",
      places.leaves() > 1 ? fmt::format(", {} leaves", places.leaves()) : "",
      counted(found.rounds, "round"));
  const std::string spread = spread_table(*this);
  if (!spread.empty()) text += spread + total_line(*this) + paths_line(*this);
  text += separate_rails_line(*this) + congestion_line(found);
  const auto of_a_run = [](const flow_record* one) {
    return fmt::format(
        "rank {} to rank {}{}{}: {}", one->pair.from, one->pair.to,
        one->pair.label != 0 ? fmt::format(" with flow label {}", one->pair.label) : "",
        one->first.values.empty() && one->again ? ", the first time only" : "",
        one->first.reasons());
  };
  text += list_of("Ranks that are left out", absent_ranks(members),
                  [&](rank one) { return rank_label(members, one) + ": " + members[one].problem; });
  if (const std::size_t untested = untested_ranks(*this).size(); untested != 0)
    text += fmt::format("{} had no partner\n", counted(untested, "rank"));
  const std::string outliers =
      list_of("Outliers", found.outliers, [&](const outlier& one) { return outlier_text(one); });
  // If no run finished, the verdict gives the reason.
  if (spread.empty()) return text + outliers;
  std::vector<const flow_record*> failed = records_where(found, true);
  // A run that failed every time is listed as an outlier.
  std::erase_if(failed, [](const flow_record* one) { return one->is_bad && !one->again; });
  text += list_of("Runs that did not finish", failed, of_a_run);
  text += list_of("Runs that missed a limit", records_where(found, false), of_a_run);
  if (!outliers.empty()) return text + outliers;
  const auto cleared = std::ranges::count_if(
      found.records, [](const flow_record& one) { return one.again.has_value(); });
  if (cleared == 0) return text + "No outliers\n";
  return text + fmt::format("No outliers, after running {} again\n",
                            counted(static_cast<std::size_t>(cleared), "suspect"));
}

std::optional<error> scan_output::verdict() const {
  const std::vector<const flow_record*> failed = records_where(found, true);
  const std::vector<rank> absent = absent_ranks(members);
  if (!failed.empty() && failed.size() == found.records.size()) {
    const run_result& first = failed.front()->first;
    return error(static_cast<failure>(first.exit_code), "no run finished: " + first.reasons());
  }
  if (!absent.empty()) {
    return error(
        failure::run_failed,
        fmt::format("{} could not take part, such as {}: {}", counted(absent.size(), "rank"),
                    rank_label(members, absent.front()), members[absent.front()].problem));
  }
  if (!failed.empty())
    return error(failure::run_failed, counted(failed.size(), "run") + " did not finish");
  if (const auto dead = std::ranges::find_if(found.outliers, &outlier::is_dead);
      dead != found.outliers.end())
    return error(failure::run_failed, outlier_text(*dead));
  if (const std::vector<rank> untested = untested_ranks(*this);
      !untested.empty() || found.records.empty()) {
    return error(failure::run_failed,
                 untested.empty() ? "no pair could run"
                                  : fmt::format("{} had no partner on a reachable rail, such as {}",
                                                counted(untested.size(), "rank"),
                                                rank_label(members, untested.front())),
                 "start the same number of ranks on two or more hosts, and use --pattern rails");
  }
  if (!found.outliers.empty())
    return error(failure::missed_limit, "found " + counted(found.outliers.size(), "outlier"));
  const std::vector<const flow_record*> missed = records_where(found, false);
  if (missed.empty()) return std::nullopt;
  const auto is_unchecked = [](const flow_record* one) {
    return static_cast<failure>(one->first.exit_code) == failure::unsupported;
  };
  if (std::ranges::all_of(missed, is_unchecked))
    return error(failure::unsupported, missed.front()->first.problem);
  return error(failure::missed_limit, counted(missed.size(), "run") + " missed a limit");
}

}  // namespace verbench::tools::mpi::fabric
