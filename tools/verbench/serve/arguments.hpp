#pragma once
// The command line of verbench serve.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/memory_choice.hpp>
#include <verbench/config/options.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/run/load_plan.hpp>

#include "bench/flags.hpp"
#include "bench/values.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::serving {

inline constexpr std::string_view program_name = "verbench serve";

inline constexpr std::uint64_t max_time_limit_s = 365 * detail::day_s;

/// A count as a factor. Doubles cannot overflow, and nothing has checked a request's ranges yet.
inline double as_factor(const options::number& count) {
  return static_cast<double>(count.value_or(1));
}

struct arguments {
  options own;  ///< These include the limits on memory and time.
  std::uint64_t max_queue_pairs = 1024;
  std::uint64_t max_clients = 64;
  bool allows_gpu = false;
  bool has_own_time_limit = false;  ///< Set by --max-duration.
  std::optional<std::string> help;  ///< Set by --help.

  /// A soak is meant to last for days, so only a limit that the user chose applies to it.
  [[nodiscard]] std::uint64_t time_limit_s_of(detail::message::request_kind purpose) const {
    const bool is_exempt = purpose == detail::message::request_kind::soak && !has_own_time_limit;
    return is_exempt ? max_time_limit_s : own.time_limit_s.value_or(0);
  }

  /// Throws if a client's request is over --max-qps or --max-duration, or needs --allow-gpu.
  void check_limits(const detail::message::request& request) const {
    const options& wanted = request.wanted;
    if (!allows_gpu && !wanted.peer_memory.empty() &&
        parse_memory_choice(wanted.peer_memory, "--peer_memory").is_gpu()) {
      throw_usage("the run needs its GPU memory, which it does not allow",
                  "start verbench serve with --allow-gpu, or leave --peer_memory out");
    }
    check_room(wanted, 1);
    if (request.purpose == detail::message::request_kind::soak) {
      if (!has_own_time_limit || (wanted.duration_s && wanted.duration_s < own.time_limit_s))
        return;
      throw_usage(fmt::format("it allows a soak of under {:.0f} s", as_factor(own.time_limit_s)),
                  "give a shorter --duration, or raise its --max-duration");
    }
    if (const double seconds = least_seconds(wanted); seconds >= as_factor(own.time_limit_s)) {
      throw_usage(fmt::format("the run needs over {:.0f} s, and it allows {:.0f}", seconds,
                              as_factor(own.time_limit_s)),
                  "lower -D, or raise its --max-duration");
    }
  }

  /// How long the timed rows of a run take. -a counts as one row, as its sizes depend on the path.
  static double least_seconds(const options& wanted) {
    const bool is_timed_mix = !wanted.mix.empty() && !wanted.iterations;
    const std::uint64_t per_pass = wanted.duration_s.value_or(is_timed_mix ? 1 : 0);
    const bool runs_twice =
        wanted.data_validation && (detail::has_open_loop(wanted) || wanted.probe);
    const std::size_t rows = detail::sweeps_load(wanted)
                                 ? 1 + detail::load_plan::steps.size()
                                 : std::max<std::size_t>(wanted.sizes.size(), 1);
    return static_cast<double>(per_pass) * (runs_twice ? 2 : 1) * static_cast<double>(rows) *
           as_factor(wanted.rounds);
  }

  /// Throws if a run on so many NICs at once is over --max-clients or --max-qps all by itself.
  void check_room(const options& wanted, std::size_t nics) const {
    if (nics > max_clients) {
      throw_usage(fmt::format("the run needs {} NICs at once, and it allows {}", nics, max_clients),
                  "use fewer NICs, or raise its --max-clients");
    }
    const double queue_pairs = static_cast<double>(nics) * as_factor(wanted.queue_pairs) *
                               as_factor(wanted.threads) * (wanted.dual_port ? 2 : 1);
    if (queue_pairs <= static_cast<double>(max_queue_pairs)) return;
    throw_usage(fmt::format("the run needs {:.0f} queue pairs{}, and it allows {}", queue_pairs,
                            nics > 1 ? fmt::format(" on {} NICs", nics) : "", max_queue_pairs),
                "lower -q or --threads, or raise its --max-qps");
  }
};

inline constexpr std::uint64_t default_time_limit_s = 600;

inline bool is_loopback(const ip_address& ip) {
  return detail::is_ipv4(ip) ? ip[12] == 127 : ip == detail::parse_ip("::1");
}

inline void check_access(const options& own, bool open) {
  reject_if_both(open && !own.token.empty(), "--open", "--token-file");
  const std::optional<ip_address>& address = own.control_end.address;
  if (open || !own.token.empty() || (address && is_loopback(*address))) return;
  throw_usage("anyone who can reach this host could use its NIC and memory",
              "give --token-file FILE, or --bind 127.0.0.1, or allow that with --open");
}

/// Throws `error` on bad usage.
inline arguments parse_arguments(std::span<char*> words) {
  arguments args;
  options& own = args.own;
  own.time_limit_s = default_time_limit_s;
  bool open = false;
  bool wants_help = false;
  const std::vector<flag> serving_flags{
      {'p', "port", "N", "Control port to listen on (default 18515). Port 0 picks a free port",
       [&](const flag_value& given) { own.control_port = given.number(); }},
      {0, "bind", "ADDRESS", "Listen only on this local IP address",
       [&](const flag_value& given) { own.control_end.address = ip_from(given); },
       "bind_source_ip"},
      {0, "token-file", "FILE",
       "Serve only clients whose --token-file holds the same secret as FILE",
       [&](const flag_value& given) { own.token = token_from(given); }},
      {0, "open", "", "Serve any client that can reach this host, with no token",
       [&](const flag_value& /*given*/) { open = true; }},
      {0, "allow-gpu", "", "Let clients use this host's GPU memory, with their --peer_memory",
       [&](const flag_value& /*given*/) { args.allows_gpu = true; }, "allow_gpu"},
      {0, "max-memory", "BYTES",
       "Limit the host and GPU memory of all clients' buffers and queues together (default 8G)",
       [&](const flag_value& given) { own.max_memory = given.bytes(); }, "max_memory"},
      {0, "max-qps", "N", "Limit the queue pairs of all clients together (default 1024)",
       [&](const flag_value& given) { args.max_queue_pairs = given.number(); }},
      {0, "max-clients", "N",
       "Serve at most N clients at once; a run on several NICs counts once for each (default 64)",
       [&](const flag_value& given) { args.max_clients = given.number(); }},
      {0, "max-duration", "SECONDS",
       "End a client's run after this many seconds (default 600, and a year for a soak)",
       [&](const flag_value& given) {
         own.time_limit_s = given.number();
         args.has_own_time_limit = true;
       }},
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  const std::vector<flag> table = with_port_flags(own, serving_flags);
  if (const auto others = parse(words, table); !others.empty())
    throw_usage(fmt::format("serve has no use for '{}'", others.front()),
                "give an address with --bind");
  if (wants_help) {
    args.help =
        "Usage: verbench serve [FLAGS]\n\n"
        "Acts as the server for the ib_* benchmarks, and for verbench suite, soak and tune. It "
        "serves\n"
        "one client at a time on each NIC until you stop it. You must give --token-file or "
        "--open,\n"
        "unless --bind names a loopback address.\n\n"
        "Flags:\n" +
        describe(table);
    return args;
  }
  check_range("--max-qps", args.max_queue_pairs, 1, 16384);
  check_range("--max-clients", args.max_clients, 1, 256);
  check_range("--max-duration", own.time_limit_s, 1, max_time_limit_s);
  check_ranges({}, own);
  check_access(own, open);
  return args;
}

}  // namespace verbench::tools::serving
