#include "check/arguments.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "check/expectations_file.hpp"
#include "check/history.hpp"
#include "common/prometheus.hpp"

namespace verbench::tools::check {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view usage_text =
    "Usage: verbench check [FLAGS]\n\n"
    "Says whether this host is fit for a job, with no peer and in about 3 s. It checks each RDMA\n"
    "port's state, rate, MTU, GIDs, PCIe link, firmware, error counters and flaps, the GPUs and\n"
    "the memlock limit, and makes a validated loopback run on all ports at once. A port is held\n"
    "to the expectations below, and otherwise to its siblings: the ports of the same model on the\n"
    "same network. The first line is the verdict: OK (exit code 0), BAD (3) or UNKNOWN (1), which\n"
    "means that it could not test.\n";

exit_style read_exit_style(const flag_value& given) {
  return static_cast<exit_style>(given.one_of({"verbench", "node-problem-detector", "nagios"}));
}

milliseconds read_seconds(const flag_value& given, double least) {
  constexpr double most = 3600;
  if (given.real() < least || given.real() > most)
    throw_usage(fmt::format("{} must be from {} to {}", given.flag, least, most), "use seconds");
  return std::chrono::round<milliseconds>(std::chrono::duration<double>(given.real()));
}

void drop_gpu_expectations(expectations& wanted) {
  const auto is_about_gpus = [](const auto& entry) {
    return trait_named(entry.first).is_about_gpus();
  };
  wanted.gpus.reset();
  std::erase_if(wanted.common, is_about_gpus);
  for (port_expectations& each : wanted.by_port) std::erase_if(each.own, is_about_gpus);
}

/// What the flags ask for must be tested, whereas a file is shared by checks of any depth.
void reject_conflicts(const expectations& by_flags, const arguments& args) {
  expectations reachable = by_flags;
  if (args.skips_gpus) drop_gpu_expectations(reachable);
  const bool uses_gpus = args.wanted.loopback > loopback_memory::host;
  if (reachable.gpus != by_flags.gpus || reachable.common.size() != by_flags.common.size())
    throw_usage("--no-gpus cannot go with an expectation about GPUs", "leave one of them out");
  if (args.skips_gpus && uses_gpus)
    throw_usage("--no-gpus cannot go with a loopback in GPU memory", "add --loopback host");
  if (by_flags.common.contains("loopback-rate") && args.wanted.loopback == loopback_memory::none)
    throw_usage("--loopback-rate needs the loopback run", "use --loopback host");
  if (args.save && !args.only.empty())
    throw_usage("--save describes a whole host, so it cannot go with -d", "use --unused");
}

}  // namespace

bool arguments::checks(const port_id& port) const {
  const auto is_part = [&](const port_id& each) { return port.covers(each) || each.covers(port); };
  return !is_among(port, wanted.unused) && (only.empty() || std::ranges::any_of(only, is_part));
}

std::vector<port_id> arguments::required() const {
  std::vector<port_id> named = only;
  named.insert(named.end(), wanted.required.begin(), wanted.required.end());
  for (const port_expectations& each : wanted.by_port) named.push_back(each.name);
  return named;
}

bool arguments::names(const std::string& device) const {
  return std::ranges::count(required(), device, &port_id::device) != 0 ||
         std::ranges::count(wanted.mixed, device, &port_id::device) != 0;
}

arguments read_arguments(std::span<char*> argv) {
  arguments args;
  std::string devices;
  std::optional<std::string> expect;
  std::optional<milliseconds> watch;
  std::optional<milliseconds> time_limit;
  exit_style style = exit_style::verbench;
  bool wants_help = false;
  args.state_file = default_state_file();
  std::vector<flag> table{
      {'d', "ib-dev", "LIST",
       "Check only these devices or ports, such as mlx5_0,mlx4_0:2; soft0 is the embedded software "
       "device",
       [&](const flag_value& given) { devices = given.text(); }},
      {0, "expect", "FILE", "Take the expectations from this TOML file; flags override its keys",
       [&](const flag_value& given) { expect = given.text(); }},
      {0, "save", "FILE", "If this host passes, write what it has to FILE, for --expect",
       [&](const flag_value& given) { args.save = given.text(); }},
      {0, "no-gpus", "", "Load no GPU driver, and leave the GPUs unchecked",
       [&](const flag_value& /*given*/) { args.skips_gpus = true; }},
      {0, "watch", "SECONDS", "Watch for flaps and errors at least this long (default: 2.5)",
       [&](const flag_value& given) { watch = read_seconds(given, 0); }},
      {0, "timeout", "SECONDS",
       "End within this time, even if a driver hangs (default: 9, or 4.5 for "
       "node-problem-detector)",
       [&](const flag_value& given) { time_limit = read_seconds(given, 1); }},
      {0, "state", "FILE",
       "Keep the counters between checks in FILE, or with none nowhere (default: "
       "verbench-check.state in /run for root, and else in $XDG_RUNTIME_DIR)",
       [&](const flag_value& given) {
         args.state_file = given.value == "none" ? std::nullopt : std::optional(given.text());
       }},
      {0, "exit-codes", "STYLE",
       "The exit codes for good, bad and could not test: verbench (0, 3, 1), node-problem-detector "
       "(0, 1, 2) or nagios (0, 2, 3)",
       [&](const flag_value& given) { style = read_exit_style(given); }},
      {0, "json", "FILE", "Also write the result as JSON to FILE, or with - to stdout",
       [&](const flag_value& given) { args.json = given.text(); }},
      prometheus_flag(args.prometheus),
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  const std::size_t own_flags = table.size();
  const std::vector<flag> expected = expectation_flags(args.wanted);
  table.insert(table.end(), expected.begin(), expected.end());
  if (const auto others = parse(argv, table); !others.empty()) {
    throw_usage(fmt::format("unexpected argument '{}'", others.front()),
                "check needs no peer; name devices with -d");
  }
  if (wants_help) {
    args.help =
        fmt::format("{}\nFlags:\n{}\nExpectations, which are also the keys of --expect:\n{}",
                    usage_text, describe(std::span(table).first(own_flags)), describe(expected));
    return args;
  }

  const expectations by_flags = args.wanted;
  const detail::device_list listed(devices);
  if (expect) {
    args.wanted = read_expectations(*expect);
    if (args.skips_gpus) drop_gpu_expectations(args.wanted);
    if (!listed.names.empty()) args.wanted.ports.reset();
    parse(argv, table);  // Again, so that the flags override the file.
  }
  for (const detail::port_name& each : listed.names)
    (listed.excludes ? args.wanted.unused : args.only).push_back(port_id::of(each));
  reject_conflicts(by_flags, args);
  // Kubernetes kills a plugin after 5 s by default.
  args.time_limit =
      time_limit.value_or(milliseconds(style == exit_style::node_problem_detector ? 4500 : 9000));
  const milliseconds longest_watch = args.time_limit * 2 / 3;
  if (watch > longest_watch) {
    throw_usage("--watch must be at most two thirds of --timeout",
                fmt::format("use --timeout {:g}", static_cast<double>(watch->count()) * 1.5e-3));
  }
  args.watch = watch.value_or(std::min(args.watch, longest_watch));
  return args;
}

exit_style exit_style_in(std::span<char*> argv) try {
  return read_exit_style({"", last_value_in(argv, "--exit-codes", "--exi").value_or("verbench")});
} catch (const error&) {
  return exit_style::verbench;  // `read_arguments` reports the mistake.
}

std::optional<std::string> json_path_in(std::span<char*> argv) {
  const std::optional<std::string_view> path = last_value_in(argv, "--json", "--j");
  if (!path || path->empty() || path->starts_with("--")) return std::nullopt;
  return std::string(*path);
}

}  // namespace verbench::tools::check
