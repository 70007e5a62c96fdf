#pragma once
// The parsed command line of verbench-mpi why.

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/options.hpp>

#include "bench/flags.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::mpi::why {

struct arguments {
  options opts;  ///< The device and port, -s and -n.
  std::optional<std::string> peer;
  double allowed_ratio = 2;
  std::optional<std::string> help;

  [[nodiscard]] std::uint32_t stream_bytes() const {
    return detail::or_default(opts.size, 1 << 20);
  }
  [[nodiscard]] std::chrono::seconds timeout() const {
    return std::chrono::seconds(opts.timeout_s.value_or(detail::default_timeout_s));
  }
  [[nodiscard]] std::uint32_t iterations() const {
    return detail::or_default(opts.iterations, 1000);
  }
};

/// Throws `error` on bad usage.
inline arguments parse_arguments(std::span<char*> argv) {
  arguments args;
  options& opts = args.opts;
  bool wants_help = false;
  const std::vector<flag> own_flags{
      {0, "peer", "HOST",
       "Host of rank 1; lets verbs be measured before MPI_Init, in case that fails",
       [&](const flag_value& given) { args.peer = given.text(); }},
      {'p', "port", "N", "TCP port of the control connection to --peer (default 18515)",
       [&](const flag_value& given) { opts.control_port = given.number(); }},
      {'n', "iters", "N", "Round trips in the latency test (default 1000)",
       [&](const flag_value& given) { opts.iterations = given.number(); }},
      {'s', "size", "BYTES", "Message size in the bandwidth test (default 1M)",
       [&](const flag_value& given) { opts.size = given.bytes(); }},
      {0, "ratio", "N", "Blame MPI if it is more than N times slower than verbs (default 2)",
       [&](const flag_value& given) { args.allowed_ratio = given.real(); }},
      {0, "timeout", "SECONDS", "Fail if nothing makes progress for this long (default 10)",
       [&](const flag_value& given) { opts.timeout_s = given.number(); }},
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  const std::vector<flag> table = with_port_flags(opts, own_flags);
  if (const auto others = parse(argv, table); !others.empty())
    throw_usage(fmt::format("unexpected argument '{}'", others.front()),
                "name rank 1's host with --peer");
  if (wants_help) {
    args.help =
        "Usage: mpirun -np 2 verbench-mpi why [FLAGS]\n\n"
        "Measures latency and bandwidth between two ranks, first with verbs and then with MPI.\n"
        "Reads the NIC's counters to see whether MPI used it, and says which layer is at fault.\n\n"
        "Flags:\n" +
        describe(table);
    return args;
  }
  check_range("-n", opts.iterations, 1, 10'000'000);
  check_range("-s", opts.size, 4096, 64 << 20);
  if (opts.control_port) check_range("-p", opts.control_port, 1, 65535);
  check_ranges({}, opts);
  reject_if_missing(opts.control_port && !args.peer, "-p", "--peer");
  if (args.allowed_ratio < 1) throw_usage("--ratio is below 1", "use one such as 1.5");
  return args;
}

}  // namespace verbench::tools::mpi::why
