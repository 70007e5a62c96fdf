// The steps that follow parsing: flags that imply others, and rules that involve several flags.

#include "bench/arguments.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/setup/usable_ports.hpp>

#include "bench/flags.hpp"
#include "bench/manual.hpp"
#include "bench/no_effect.hpp"
#include "rails/pairing.hpp"

namespace verbench::tools {
namespace {

void report_ignored_flags(benchmark_arguments& args) {
  for (const ignored_flag& each : args.ignored_flags) {
    if (args.strict) throw error(each.refusal);
    if (std::ranges::find(args.notices, each.notice) == args.notices.end())
      args.notices.push_back(each.notice);
  }
}

void check_role(const benchmark_arguments& args) {
  const options& opts = args.opts;
  if (args.loopback && args.host)
    throw_usage(fmt::format("--loopback has no use for the host '{}'", *args.host),
                "give one or the other");
  if (args.host && opts.control_port == 0U)
    throw_usage("-p 0 suits only a server", "use the port that the server printed");
  if (args.variant.alone && !args.standalone_role && !args.loopback && !args.host)
    throw_usage("raw Ethernet needs a role",
                "give --server, --client or --loopback, or a host that runs verbench serve");
  reject_if_missing(args.control_by_tcp && !args.variant.rdma_cm, "--control_by_tcp", "-R");
  reject_if_both(args.control_by_tcp && (args.skips_versions || !args.host), "--control_by_tcp",
                 "--dont_xchg_versions, or a run with no host");
  reject_if_both(args.skips_versions && !opts.token.empty(), "--token-file",
                 "--dont_xchg_versions");
  reject_if_both(args.standalone_role && args.loopback, "--loopback",
                 "--server, --client or --connectionless");
  if (args.standalone_role && args.host)
    throw_usage(
        fmt::format("with no control connection there is no use for the host '{}'", *args.host),
        "leave it out");
  reject_if_missing(args.standalone_role && !args.variant.alone && !opts.multicast,
                    "--connectionless", "-g");
  const option_descriptor* const needs_control =
      unsupported_option(&protocol_set::standalone, opts);
  if (args.standalone_role && needs_control != nullptr)
    throw_usage(
        needs_control->quoted_name() + " cannot go with --server, --client or --connectionless",
        "leave one of them out");

  if (!args.loopback && !args.standalone_role) return;
  reject_if_missing(!opts.token.empty(), "--token-file", "a control connection to another process");
  const bool about_control = opts.control_end.address || opts.control_end.ipv6_only ||
                             args.skips_versions ||
                             (args.control_by_rdma_cm && !args.variant.rdma_cm);
  if (about_control) {
    throw_usage(
        fmt::format("-z, --bind_source_ip, --ipv6-addr and --dont_xchg_versions have no effect {}, "
                    "which opens no port",
                    args.loopback ? "with --loopback" : "in this run"),
        "leave them out");
  }
}

void check_nics(const benchmark_arguments& args) {
  const options& opts = args.opts;
  if (names_many_devices(opts.device)) check_many_nics(args);
  reject_if_missing(!opts.peer_device.empty() && !args.host && !args.loopback, "--peer_device",
                    "a host or --loopback");
  reject_if_missing(names_many_devices(opts.peer_device) && !names_many_devices(opts.device),
                    "a list for --peer_device", "a list for -d");
  if (args.limits.balance_percent > 100.0)
    throw_usage("--limit_balance is a percentage", "give it a value from 0 to 100");
}

void complete_variant(benchmark_arguments& args) {
  variant_id& variant = args.variant;
  if (args.wants_immediate)
    variant.verb = is_send(variant.verb) ? verb_kind::send_imm : verb_kind::write_imm;
  if (variant.is_mix()) variant.mixed = verbs_in(args.opts);
  if (args.opts.multicast_group) args.opts.multicast = true;
  if (args.opts.multicast) variant.connection = connection_kind::ud;  // As in perftest.
  if (args.opts.explain_validation) args.opts.data_validation = true;
  reject_if_both(args.control_by_tcp && args.control_by_rdma_cm, "--control_by_tcp", "-z");
  if (variant.rdma_cm) args.control_by_rdma_cm = !args.control_by_tcp;
}

/// Each side chooses for itself, because stock perftest does not say which type it runs. A verbench
/// server takes the client's type in the end.
void choose_default_connection(benchmark_arguments& args) {
  if (args.connection_given || args.variant.connection != connection_kind::rc) return;
  variant_id chosen = args.variant;
  chosen.connection = default_connection(args.opts);
  if (chosen == args.variant || !is_legal(chosen)) return;
  args.variant = chosen;
  args.notices.push_back(
      fmt::format("this device has no RC, so the default is -c {}", name(chosen.connection)));
}

void complete_rate(benchmark_arguments& args) {
  reject_if_missing(!args.rate && (args.rate_in || args.rate_by),
                    "--rate_units or --rate_limit_type", "--rate_limit");
  if (!args.rate) return;
  args.opts.rate_limit = {*args.rate, args.rate_in.value_or(rate_unit::gigabits),
                          args.rate_by.value_or(rate_limiter::software)};
}

void complete_frames(benchmark_arguments& args) {
  frame_options& frames = args.opts.frames;
  const client_addresses& client = args.from_client;
  if (client.source_ip || client.destination_ip || client.source_port || client.destination_port) {
    reject_if_both(frames.local_ip || frames.remote_ip || frames.local_port || frames.remote_port,
                   "-j, -J, -k or -K", "--local_ip, --remote_ip, --local_port or --remote_port");
    frames.local_ip = client.source_ip;
    frames.remote_ip = client.destination_ip;
    frames.local_port = client.source_port;
    frames.remote_port = client.destination_port;
    if (args.standalone_role == role::server) {
      std::swap(frames.local_ip, frames.remote_ip);
      std::swap(frames.local_port, frames.remote_port);
    }
  }
  reject_if_missing(args.wants_raw_ipv6 && (!frames.local_ip || is_ipv4(*frames.local_ip)),
                    "--raw_ipv6", "IPv6 addresses");
  if (args.host && !args.standalone_role && !args.loopback &&
      unsupported_option(&protocol_set::verbench, args.opts) != nullptr) {
    throw_usage("with a host, frames are plain Ethernet, and of their flags only -B applies",
                "use --server there and --client here for the others");
  }
}

void complete_output(benchmark_arguments& args) {
  output_options& shown = args.output;
  const bool latency = args.variant.test == test_kind::latency;
  if (shown.only && (*shown.only == output_metric::latency) != latency) {
    throw_usage(fmt::format("--output names a figure that a {} test does not have",
                            name(args.variant.test)),
                latency ? "use latency" : "use bandwidth or message_rate");
  }
  reject_if_missing(shown.each_direction && !args.opts.bidirectional, "--report-both", "-b");
  shown.look.ports = args.opts.time_each_port;
  args.opts.keep_samples = shown.unsorted_samples || shown.sorted_samples;
}

/// A post list is never split, and the server replies only after a whole group of frames.
void note_bursts(benchmark_arguments& args) {
  const options& opts = args.opts;
  if (!opts.reply_every) return;
  if (opts.burst_size && opts.post_list > opts.burst_size)
    args.notices.push_back(fmt::format(
        "frames leave {} at a time, because -l is above --burst_size", *opts.post_list));
  if (opts.rx_depth && opts.reply_every > opts.rx_depth)
    args.notices.emplace_back(
        "--reply_every is above -r, so a burst can overrun the server's receive queue");
}

/// These are the usual DSCPs on RoCE. Nobody wants the DSCPs that they hold as traffic classes.
void note_dscp_given_as_class(benchmark_arguments& args) {
  constexpr std::array<std::uint64_t, 4> usual_dscps{24, 26, 46, 48};
  for (const auto& [flag, byte] : {std::pair{"--tclass", args.opts.traffic_class},
                                   std::pair{"-T", args.opts.type_of_service}}) {
    if (!byte || std::ranges::count(usual_dscps, *byte) == 0) continue;
    args.notices.push_back(
        fmt::format("{0} {1} sets DSCP {2}, because it takes the whole byte; for DSCP {1}, give "
                    "--dscp {1} or {0} {3}",
                    flag, *byte, dscp_of_traffic_class(*byte), traffic_class_of_dscp(*byte)));
  }
}

}  // namespace

std::string_view atomic_type_of(verb_kind verb) {
  return verb == verb_kind::compare_swap ? "CMP_AND_SWAP" : "FETCH_AND_ADD";
}

std::string obstacle_to_many_nics(const benchmark_arguments& args) {
  if (args.variant.alone) return "raw Ethernet";
  if (args.variant.test != test_kind::bandwidth) return "a latency test";
  if (args.variant.is_mix()) return "a mix";
  if (args.standalone_role) return "--connectionless";
  if (args.skips_versions) return "--dont_xchg_versions, which is for stock perftest,";
  for (const option_field field :
       {option_field(&options::dual_port), option_field(&options::multicast),
        option_field(&options::mapped_file), option_field(&options::peer_lid)}) {
    const option_descriptor& option = descriptor_of(field);
    if (option.is_set(args.opts)) return option.quoted_name();
  }
  return {};
}

void check_many_nics(const benchmark_arguments& args) {
  if (const std::string obstacle = obstacle_to_many_nics(args); !obstacle.empty()) {
    throw_usage(obstacle + " cannot run on several NICs at once",
                "give -d one NIC, or use verbench suite, which takes such tests one NIC at a time");
  }
}

void refuse_size_list(const options& opts, std::string_view command) {
  if (opts.sizes.empty()) return;
  throw_usage(fmt::format("{} measures one message size, and -s has a list or a range", command),
              "give it one size");
}

std::optional<std::string> single_host(std::span<const std::string> words) {
  if (words.size() > 1)
    throw_usage(fmt::format("'{}' and '{}' both look like hosts", words[0], words[1]), "name one");
  if (words.empty()) return std::nullopt;
  std::string host = words.front();
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) throw_usage("the host is empty", "name one, or leave it out");
  return host;
}

benchmark_arguments parse_benchmark_arguments(const program_info& program, std::span<char*> argv) {
  benchmark_arguments args;
  args.variant = program.default_variant;
  if (program.mode == test_mode::bursts) args.opts.reply_every = 1;
  args.opts.times_flow_rules = program.mode == test_mode::flow_rules;
  const std::vector<std::string> hosts = parse(argv, flags_to_parse(program, args));
  if (args.wants_help) args.help_or_version = help_for(program);
  if (args.help_or_version) return args;
  args.host = single_host(hosts);
  report_ignored_flags(args);
  drop_before_implications(args);
  complete_variant(args);
  if (program.has_every_type) choose_default_connection(args);
  complete_rate(args);
  drop_for_test(args);
  complete_frames(args);
  complete_output(args);
  check_role(args);
  check_nics(args);
  if (args.host || args.loopback) require_classes(args.variant, args.opts);
  check_options(args.variant, args.opts);
  note_bursts(args);
  note_dscp_given_as_class(args);
  return args;
}

benchmark_arguments parse_benchmark_arguments(const program_info& program,
                                              std::vector<std::string> words) {
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());
  return parse_benchmark_arguments(program, argv);
}

}  // namespace verbench::tools
