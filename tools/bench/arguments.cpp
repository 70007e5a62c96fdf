// The steps that follow parsing: flags that imply others, and rules that involve several flags.

#include "bench/arguments.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>

#include "bench/flags.hpp"
#include "bench/manual.hpp"
#include "bench/no_effect.hpp"

namespace verbench::tools {
namespace {

void report_ignored_flags(benchmark_arguments& asked) {
  for (const ignored_flag& each : asked.ignored_flags) {
    if (asked.strict) throw error(each.refusal);
    if (std::ranges::find(asked.notices, each.notice) == asked.notices.end())
      asked.notices.push_back(each.notice);
  }
}

void check_role(const benchmark_arguments& asked) {
  const options& opts = asked.opts;
  if (asked.loopback && asked.host)
    throw_usage(fmt::format("--loopback has no use for the host '{}'", *asked.host),
                "give one or the other");
  if (asked.host && opts.control_port == 0U)
    throw_usage("-p 0 suits only a server", "use the port that the server printed");
  if (asked.variant.alone && !asked.standalone_role && !asked.loopback && !asked.host)
    throw_usage("raw Ethernet needs a role",
                "give --server, --client or --loopback, or a host that runs verbench serve");
  reject_if_missing(asked.control_by_tcp && !asked.variant.rdma_cm, "--control_by_tcp", "-R");
  reject_if_both(asked.control_by_tcp && (asked.skips_versions || !asked.host), "--control_by_tcp",
                 "--dont_xchg_versions, or a run with no host");
  reject_if_both(asked.skips_versions && !opts.token.empty(), "--token-file",
                 "--dont_xchg_versions");
  reject_if_both(asked.standalone_role && asked.loopback, "--loopback",
                 "--server, --client or --connectionless");
  if (asked.standalone_role && asked.host)
    throw_usage(
        fmt::format("with no control connection there is no use for the host '{}'", *asked.host),
        "leave it out");
  reject_if_missing(asked.standalone_role && !asked.variant.alone && !opts.multicast,
                    "--connectionless", "-g");
  const option_descriptor* const needs_control =
      unsupported_option(&protocol_set::standalone, opts);
  if (asked.standalone_role && needs_control != nullptr)
    throw_usage(
        needs_control->quoted_name() + " cannot go with --server, --client or --connectionless",
        "leave one of them out");

  if (!asked.loopback && !asked.standalone_role) return;
  reject_if_missing(!opts.token.empty(), "--token-file", "a control connection to another process");
  const bool about_control = opts.control_end.address || opts.control_end.ipv6_only ||
                             asked.skips_versions ||
                             (asked.control_by_rdma_cm && !asked.variant.rdma_cm);
  if (about_control) {
    throw_usage(
        fmt::format("-z, --bind_source_ip, --ipv6-addr and --dont_xchg_versions have no effect {}, "
                    "which opens no port",
                    asked.loopback ? "with --loopback" : "in this run"),
        "leave them out");
  }
}

void complete_variant(benchmark_arguments& asked) {
  variant_id& variant = asked.variant;
  if (asked.wants_immediate)
    variant.verb = is_send(variant.verb) ? verb_kind::send_imm : verb_kind::write_imm;
  if (asked.opts.multicast_group) asked.opts.multicast = true;
  if (asked.opts.multicast) variant.connection = connection_kind::ud;  // As in perftest.
  if (asked.opts.explain_validation) asked.opts.data_validation = true;
  reject_if_both(asked.control_by_tcp && asked.control_by_rdma_cm, "--control_by_tcp", "-z");
  if (variant.rdma_cm) asked.control_by_rdma_cm = !asked.control_by_tcp;
}

void complete_rate(benchmark_arguments& asked) {
  reject_if_missing(!asked.rate && (asked.rate_in || asked.rate_by),
                    "--rate_units or --rate_limit_type", "--rate_limit");
  if (!asked.rate) return;
  asked.opts.rate_limit = {*asked.rate, asked.rate_in.value_or(rate_unit::gigabits),
                           asked.rate_by.value_or(rate_limiter::software)};
}

void complete_frames(benchmark_arguments& asked) {
  frame_options& frames = asked.opts.frames;
  const client_addresses& client = asked.from_client;
  if (client.source_ip || client.destination_ip || client.source_port || client.destination_port) {
    reject_if_both(frames.local_ip || frames.remote_ip || frames.local_port || frames.remote_port,
                   "-j, -J, -k or -K", "--local_ip, --remote_ip, --local_port or --remote_port");
    frames.local_ip = client.source_ip;
    frames.remote_ip = client.destination_ip;
    frames.local_port = client.source_port;
    frames.remote_port = client.destination_port;
    if (asked.standalone_role == role::server) {
      std::swap(frames.local_ip, frames.remote_ip);
      std::swap(frames.local_port, frames.remote_port);
    }
  }
  reject_if_missing(asked.wants_raw_ipv6 && (!frames.local_ip || is_ipv4(*frames.local_ip)),
                    "--raw_ipv6", "IPv6 addresses");
  if (asked.host && !asked.standalone_role && !asked.loopback &&
      unsupported_option(&protocol_set::verbench, asked.opts) != nullptr) {
    throw_usage("with a host, frames are plain Ethernet, and of their flags only -B applies",
                "use --server there and --client here for the others");
  }
}

void complete_output(benchmark_arguments& asked) {
  output_options& shown = asked.output;
  const bool latency = asked.variant.test == test_kind::latency;
  if (shown.only && (*shown.only == output_metric::latency) != latency) {
    throw_usage(fmt::format("--output names a figure that a {} test does not have",
                            name(asked.variant.test)),
                latency ? "use latency" : "use bandwidth or message_rate");
  }
  reject_if_missing(shown.each_direction && !asked.opts.bidirectional, "--report-both", "-b");
  shown.look.ports = asked.opts.time_each_port;
  asked.opts.keep_samples = shown.unsorted_samples || shown.sorted_samples;
}

}  // namespace

std::string_view atomic_type_of(verb_kind verb) {
  return verb == verb_kind::compare_swap ? "CMP_AND_SWAP" : "FETCH_AND_ADD";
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

benchmark_arguments parse_benchmark_arguments(const program_info& program,
                                              std::span<char*> arguments) {
  benchmark_arguments asked;
  asked.variant = program.default_variant;
  const std::vector<std::string> hosts = parse(arguments, flags_to_parse(program, asked));
  if (asked.wants_help) asked.help_or_version = help_for(program);
  if (asked.help_or_version) return asked;
  asked.host = single_host(hosts);
  report_ignored_flags(asked);
  drop_before_implications(asked);
  complete_variant(asked);
  complete_rate(asked);
  drop_for_test(asked);
  complete_frames(asked);
  complete_output(asked);
  check_role(asked);
  check_options(asked.variant, asked.opts);
  return asked;
}

benchmark_arguments parse_benchmark_arguments(const program_info& program,
                                              std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  return parse_benchmark_arguments(program, arguments);
}

}  // namespace verbench::tools
