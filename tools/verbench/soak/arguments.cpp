#include "soak/arguments.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "bench/catalogue.hpp"
#include "bench/flags.hpp"
#include "common/command_line.hpp"
#include "common/prometheus.hpp"
#include "remote/gpus.hpp"

namespace verbench::tools::soak {
namespace {

/// With these, 4 MiB are in flight, which last 40 us in each direction of 400 Gb/s.
constexpr std::uint64_t default_size = std::uint64_t{256} << 10;
constexpr std::uint64_t default_queue_pairs = 16;

/// Such as 90, 500ms, 45m, 1.5h, 1h30m or 7d. A number alone is seconds.
double seconds_in(const flag_value& given, double least, double most, std::string_view range) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>(
      {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", detail::day_s}});
  double total = 0;
  std::string_view rest = given.value;
  do {
    double count = 0;
    const auto [end, code] =
        std::from_chars(rest.begin(), rest.end(), count, std::chars_format::fixed);
    const bool is_alone = rest == given.value && end == rest.end();
    rest = {end, rest.end()};
    const auto* const unit =
        std::ranges::find_if(units, [&](const auto& each) { return rest.starts_with(each.first); });
    if (code != std::errc() || !std::isfinite(count) || count < 0 ||
        (unit == units.end() && !is_alone)) {
      throw_usage(fmt::format("{} '{}' is not a length of time", given.flag, given.value),
                  "write it as 90s, 45m, 1h30m or 7d");
    }
    total += is_alone ? count : count * unit->second;
    if (!is_alone) rest.remove_prefix(unit->first.size());
  } while (!rest.empty());
  if (total >= least && total <= most) return total;
  throw_usage(fmt::format("{} {} is out of range", given.flag, given.value),
              fmt::format("use {}", range));
}

/// The benchmarks' flags that a soak takes too, each with its help if theirs does not fit.
constexpr auto benchmark_flags_of_soak =
    std::to_array<std::pair<std::string_view, std::string_view>>({
        {"ib-dev",
         "The NICs to load: one, a list such as mlx5_0,mlx5_1, or all (default: the "
         "fastest that reaches HOST)"},
        {"ib-port", ""},
        {"gid-index", ""},
        {"peer_device", ""},
        {"port", "Control port of verbench serve (default: 18515)"},
        {"token-file", ""},
        {"rdma_cm", "Connect through rdma_cm"},
        {"timeout", "Count a stall or a silent server as an outage after this long (default: 10)"},
        {"size", "Message size, from 64 to 64M (default: 256K)"},
        {"qp", "QPs on each NIC, each with one message in flight, up to 1023 (default: 16)"},
        {"mtu", "Path MTU in bytes (default: the smaller active MTU of the two ports)"},
        {"sl", ""},
        {"tclass", ""},
        {"dscp", ""},
        {"flow_label", ""},
        {"qp-timeout", ""},
        {"retry_count", ""},
        {"pkey_index", ""},
    });

std::vector<flag> own_flags(arguments& args, std::optional<double>& tolerance) {
  results::soak_limits& limits = args.limits;
  return {
      {0, "duration", "TIME", "How long to run, such as 8h, 45m or 7d (default: until stopped)",
       [&](const flag_value& given) {
         args.duration_s = seconds_in(given, 0.1, 300 * detail::day_s, "100ms to 300d");
       }},
      {0, "interval", "TIME", "Record the figures this often, from 100ms to 1h (default: 1s)",
       [&](const flag_value& given) {
         args.interval_s = seconds_in(given, 0.1, 3600, "100ms to 1h");
       }},
      {0, "log", "FILE",
       "Append each interval and event to FILE as JSON Lines, for verbench report",
       [&](const flag_value& given) { args.log_path = given.text(); }},
      prometheus_flag(args.prometheus_path),
      {0, "min-gbps", "RATE",
       "Exit 3 if a NIC carries less than RATE Gb/s each way in any interval without an outage",
       [&](const flag_value& given) { limits.gbps = given.real(); }},
      {0, "tolerance", "PERCENT",
       "Without --min-gbps, exit 3 if a NIC is this much slower than the others, or an interval "
       "twice this much slower than its NIC's median (default: 25)",
       [&](const flag_value& given) { tolerance = given.real(); }},
      {0, "max-p99-us", "MICROSECONDS",
       "Exit 3 if the latency probe's 99th percentile is above this in any interval without an "
       "outage",
       [&](const flag_value& given) { limits.p99_us = given.real(); }},
      {0, "max-outages", "N", "Exit 3 if a NIC has more than N outages (default: 0)",
       [&](const flag_value& given) { limits.outages = given.number(); }},
      {0, "max-losses", "N",
       "Exit 3 if a counter of resends or discards rises by more than N at either end (default: 0)",
       [&](const flag_value& given) { limits.losses = given.number(); }},
      {0, "limit_counter", "PATTERN=N",
       "Exit 3 if a matching counter rises by more than N at either end (default: 0 for errors, "
       "--max-losses for losses, and no limit for others)",
       [&](const flag_value& given) { add_counter_limits(limits.counters, given); }},
  };
}

/// These flags save their words in `forwarded`, for the benchmarks' own parser.
std::vector<flag> forwarding_flags(std::vector<std::string>& forwarded) {
  std::vector<std::pair<std::string_view, std::string_view>> wanted(benchmark_flags_of_soak.begin(),
                                                                    benchmark_flags_of_soak.end());
  for (const option_descriptor* option : gpu_options()) wanted.emplace_back(option->flag.name, "");
  benchmark_arguments unused;
  const std::vector<benchmark_flag> known = benchmark_flags(unused);
  std::vector<flag> table;
  for (const auto& [name, help] : wanted) {
    const auto found = std::ranges::find(
        known, name,
        [](const benchmark_flag& each) -> std::string_view { return each.entry.name; });
    flag& entry =
        table.emplace_back(known.at(static_cast<std::size_t>(found - known.begin())).entry);
    if (!help.empty()) entry.help = help;
    entry.apply = [&forwarded, has_value = !entry.argument.empty()](const flag_value& given) {
      forwarded.push_back(given.flag);
      if (has_value) forwarded.emplace_back(given.value);
    };
  }
  return table;
}

void plan_run(options& opts, std::optional<double> duration_s) {
  check_range("--size", opts.size, 64, std::uint64_t{64} << 20);
  check_range("--qp", opts.queue_pairs, 1, 1023);
  check_range("--timeout", opts.timeout_s, 1, 3600);
  opts.size = opts.size.value_or(default_size);
  opts.queue_pairs = opts.queue_pairs.value_or(default_queue_pairs) + 1;  // One for the probe.
  opts.tx_depth = 4;
  // Only for the server to hold against its limit.
  if (duration_s) opts.duration_s = static_cast<std::uint64_t>(std::ceil(*duration_s));
  opts.data_validation = true;  // It gives each QP four slots of memory.
}

}  // namespace

arguments parse_arguments(std::span<char*> words) {
  arguments args;
  std::vector<std::string> forwarded{std::string(program_name), "--strict"};
  std::optional<double> tolerance;
  std::vector<flag> table = own_flags(args, tolerance);
  for (flag& each : forwarding_flags(forwarded)) table.push_back(std::move(each));
  bool wants_help = false;
  table.push_back(
      {'h', "help", "", "Show this help", [&](const flag_value&) { wants_help = true; }});
  const std::vector<std::string> hosts = parse(words, table);
  if (wants_help) {
    args.help =
        "Usage: verbench soak HOST [FLAGS]\n\n"
        "Burns in the link to verbench serve on HOST with a validated load in both directions.\n"
        "It records bandwidth, latency and counters for each interval, and goes on after an "
        "outage.\n"
        "Example: verbench soak node2 -d all --duration 8h --log soak.jsonl\n\nFlags:\n" +
        describe(table);
    return args;
  }
  if (hosts.empty()) throw_usage("no host given", "start verbench serve on a host, and name it");
  reject_if_both(args.limits.gbps && tolerance, "--min-gbps", "--tolerance");
  if (tolerance) args.limits.tolerance_percent = *tolerance;
  if (tolerance > 100) throw_usage("--tolerance is out of range", "use 0 to 100 percent");
  args.interval_s = std::min(args.interval_s, args.duration_s.value_or(args.interval_s));
  forwarded.emplace_back("--");
  forwarded.insert(forwarded.end(), hosts.begin(), hosts.end());
  args.benchmark = parse_benchmark_arguments(program_named("ib_read_bw")->info(), forwarded);
  refuse_size_list(args.benchmark.opts, "a soak");
  plan_run(args.benchmark.opts, args.duration_s);
  return args;
}

}  // namespace verbench::tools::soak
