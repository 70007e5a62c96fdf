#include "mpi/fabric/output.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace verbench::tools::mpi::fabric {
namespace {

constexpr std::size_t max_list_lines = 20;

std::string counted(std::size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string_view unit_of(const arguments& args) {
  return args.metric.is_latency ? "usec" : args.benchmark.output.look.unit_name();
}

double in_display_unit(const arguments& args, double figure) {
  return args.metric.is_latency ? figure : args.benchmark.output.look.in_unit(figure * 1e9 / 8);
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

std::string spread_line(const scan_output& scan, bool within_host) {
  std::vector<double> figures;
  for (const flow_record& one : scan.found.records) {
    const std::optional<double> figure = figure_of(one.first);
    if (figure && !one.is_probe && one.within_host == within_host) figures.push_back(*figure);
  }
  if (figures.empty()) return {};
  std::ranges::sort(figures, [&](double a, double b) { return scan.args.metric.better(b, a); });
  std::string text =
      fmt::format(" {:<14}{:>8}", within_host ? "within a host" : "between hosts", figures.size());
  for (const std::size_t percent : {0U, 5U, 50U, 95U, 100U})
    text += fmt::format(
        "{:>12.2f}",
        in_display_unit(scan.args, figures[(((figures.size() - 1) * percent) + 50) / 100]));
  return text + '\n';
}

/// The total bandwidth. It is meaningful only for concurrent streams of the same duration.
std::string total_line(const scan_output& scan) {
  const arguments& args = scan.args;
  if (args.schedule.pattern == pattern::all_pairs || args.metric.is_latency ||
      !args.benchmark.opts.duration_s)
    return {};
  double total = 0;
  for (const flow_record& one : scan.found.records)
    total += one.is_probe ? 0 : figure_of(one.first).value_or(0);
  return fmt::format("All at once: {:.2f} {}\n",
                     in_display_unit(args, total / args.schedule.rounds()), unit_of(args));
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

std::string outlier_evidence(const scan_output& scan, const outlier& one) {
  if (scan.found.fails(one)) return scan.found.records[one.records.front()].first.reasons();
  run_result figures;
  for (const std::size_t index : one.records) {
    const flow_record& run = scan.found.records[index];
    if (const std::optional<double> figure = run.again ? run.again : figure_of(run.first))
      figures.values.push_back(*figure);
  }
  const std::optional<double> reference =
      scan.found.reference_value(scan.found.records[one.records.front()]);
  return fmt::format("{:.2f} {}, where a good pair has {:.2f}",
                     in_display_unit(scan.args, figure_of(figures).value_or(0)), unit_of(scan.args),
                     in_display_unit(scan.args, reference.value_or(0)));
}

}  // namespace

std::string scan_output::outlier_text(const outlier& one) const {
  const std::string_view does = found.fails(one) ? "fails" : "is slow";
  const std::string evidence = outlier_evidence(*this, one);
  const std::string first = rank_label(members, one.ranks.front());
  const std::string last = rank_label(members, one.ranks.back());
  if (one.type == outlier::kind::link)
    return fmt::format("bad link: between {} and {}, it {}: {}", first, last, does, evidence);
  if (one.type == outlier::kind::direction)
    return fmt::format("bad direction: from {} to {}, it {}: {}", first, last, does, evidence);
  const std::string who =
      one.ranks.size() == 1 ? first
                            : fmt::format("{} (ranks {})", members[one.ranks.front()].identity.name,
                                          fmt::join(one.ranks, ", "));
  std::string_view role;
  if (one.as_sender != one.as_receiver) role = one.as_sender ? " as the client" : " as the server";
  return fmt::format("bad host: {} {} with everyone{}: {}", who, does, role, evidence);
}

std::string scan_output::text() const {
  std::set<std::string> hosts;
  for (const member& each : members) hosts.insert(each.identity.name);
  std::string text =
      fmt::format("{}{}, {}: {} on {}, {}\n", args.memory.labelled(args.test),
                  runs.size_bytes != 0 ? fmt::format(" at {} bytes", runs.size_bytes) : "",
                  name(args.schedule.pattern), counted(members.size(), "rank"),
                  counted(hosts.size(), "host"), counted(args.schedule.rounds(), "round"));
  const std::string spread = spread_line(*this, false) + spread_line(*this, true);
  if (!spread.empty()) {
    text += fmt::format(" {:<14}{:>8}{:>12}{:>12}{:>12}{:>12}{:>12}\n",
                        fmt::format("[{}]", unit_of(args)), "runs", "worst", "5%", "median", "95%",
                        "best") +
            spread + total_line(*this);
  }
  const auto of_a_run = [](const flow_record* one) {
    return fmt::format("rank {} to rank {}{}: {}", one->pair.from, one->pair.to,
                       one->first.values.empty() && one->again ? ", the first time only" : "",
                       one->first.reasons());
  };
  text += list_of("Ranks that are left out", absent_ranks(members),
                  [&](rank one) { return rank_label(members, one) + ": " + members[one].problem; });
  // If no run finished, the verdict gives the reason.
  if (spread.empty()) return text;
  std::vector<const flow_record*> failed = records_where(found, true);
  // A run that failed every time is listed as an outlier.
  std::erase_if(failed, [](const flow_record* one) { return one->is_bad && !one->again; });
  text += list_of("Runs that did not finish", failed, of_a_run);
  text += list_of("Runs that missed a limit", records_where(found, false), of_a_run);
  text +=
      list_of("Outliers", found.outliers, [&](const outlier& one) { return outlier_text(one); });
  if (!found.outliers.empty()) return text;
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
  if (!found.outliers.empty())
    return error(failure::missed_limit, "found " + counted(found.outliers.size(), "outlier"));
  if (const std::size_t missed = records_where(found, false).size(); missed != 0)
    return error(failure::missed_limit, counted(missed, "run") + " missed a limit");
  return std::nullopt;
}

}  // namespace verbench::tools::mpi::fabric
