#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/error.hpp>
#include <verbench/report/table.hpp>
#include <verbench/variant/tags.hpp>

#include "common/counter_limits.hpp"

namespace verbench::tools {

/// A benchmark program: its name, and its variant when no flag changes it.
struct program_info {
  std::string_view name;
  variant_id default_variant;
  bool has_every_type = true;  ///< False if it holds the loops of `default_variant` alone.
  test_mode mode = test_mode::plain;
};

enum class output_metric : std::uint8_t { bandwidth, message_rate, latency };

/// What the program prints and writes.
struct output_options {
  report::style look;
  std::optional<output_metric> only;  ///< --output
  bool unsorted_samples = false;
  bool sorted_samples = false;
  bool each_direction = false;
  std::optional<std::string> json_path;
  std::optional<std::string> classic_json_path;
};

/// The limits that each round must meet, or the program exits 3.
struct pass_limits {
  std::optional<double> bandwidth;  ///< In the unit shown.
  std::optional<double> message_rate_mpps;
  std::optional<double> latency_us;
  std::vector<counter_limit> counters{};    ///< These hold for the whole run, at both ends.
  std::optional<double> balance_percent{};  ///< For each of several NICs, against the others.
  bool balance_is_auto = false;  ///< Then rows that cannot be compared pass, with a notice.
};

/// Raw Ethernet's -j, -J, -k and -K. On both sides, the source is the client.
struct client_addresses {
  std::optional<ip_address> source_ip;
  std::optional<ip_address> destination_ip;
  options::number source_port;
  options::number destination_port;
};

/// A flag or a value that has no effect, and that perftest accepts.
struct ignored_flag {
  error refusal;  ///< Thrown with --strict, instead of the notice.
  std::string notice;
};

/// What a benchmark's command line asks for.
struct benchmark_arguments {
  variant_id variant;
  options opts;
  output_options output;
  pass_limits limits;
  std::optional<std::string> host;
  std::optional<role> standalone_role;  ///< Set where there is no control connection.
  bool loopback = false;
  bool control_by_rdma_cm = false;
  bool control_by_tcp = false;
  bool skips_versions = false;
  bool connection_given = false;
  bool atomic_given = false;
  bool strict = false;
  std::vector<std::string> notices;            ///< To be printed once, before the run.
  std::optional<std::string> help_or_version;  ///< If set, print this text instead of running.

  // These take effect once the whole line has been read, since flags come in any order.
  bool wants_help = false;
  bool wants_immediate = false;
  bool wants_raw_ipv6 = false;
  std::optional<double> rate;
  std::optional<rate_unit> rate_in;
  std::optional<rate_limiter> rate_by;
  client_addresses from_client;
  std::vector<ignored_flag> ignored_flags;

  [[nodiscard]] test_mode mode() const { return mode_of(variant, opts); }
};

/// The host among `words`, without the brackets of an IPv6 address. Throws if there are two.
std::optional<std::string> single_host(std::span<const std::string> words);

/// Names what keeps these arguments from running on several NICs at once. Empty if nothing does.
std::string obstacle_to_many_nics(const benchmark_arguments& args);

/// Throws if there is such an obstacle.
void check_many_nics(const benchmark_arguments& args);

/// For a command that takes the benchmarks' -s, but measures one size.
void refuse_size_list(const options& opts, std::string_view command);

/// Throws `error` on bad usage.
benchmark_arguments parse_benchmark_arguments(const program_info& program, std::span<char*> argv);

/// The same for words that did not come from `main`. The first is the program's name.
benchmark_arguments parse_benchmark_arguments(const program_info& program,
                                              std::vector<std::string> words);

/// The -A value for an atomic verb.
std::string_view atomic_type_of(verb_kind verb);

}  // namespace verbench::tools
