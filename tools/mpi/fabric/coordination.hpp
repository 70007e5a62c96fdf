#pragma once
// Rank 0 tells every rank what to run, step by step. It uses no collectives, because one stuck rank
// would then block all the others.

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <verbench/control/messages.hpp>
#include <verbench/exchange/mpi_mailbox.hpp>

#include "mpi/fabric/arguments.hpp"
#include "mpi/fabric/output.hpp"
#include "mpi/fabric/port_assignment.hpp"

namespace verbench::tools::mpi::fabric {

inline constexpr int instructions_tag = 0;
inline constexpr int replies_tag = 1;
inline constexpr std::size_t max_notices = 10;

struct instruction {
  enum class kind : std::uint8_t { connect, go, finish, take_port };

  kind what = kind::connect;
  std::uint32_t step = 0;
  std::vector<flow> flows{};  ///< The flows that this rank takes part in.
  std::uint8_t exit_code = 0;
  assignment port{};

  static void fields(auto& m, auto visit) { visit(m.what, m.step, m.flows, m.exit_code, m.port); }
};

struct reply {
  enum class kind : std::uint8_t { ports, hello, ready, done };

  kind what = kind::hello;
  std::uint32_t step = 0;
  std::optional<member> self{};  ///< In the hello, and again once a run has shown the rank's GPU.
  std::vector<run_result> results{};  ///< For each of the instruction's flows.
  std::optional<run_description> runs{};
  std::vector<std::string> notices{};
  port_list ports{};
  std::vector<counter> over_limits{};  ///< Of the rank's own port.

  static void fields(auto& m, auto visit) {
    visit(m.what, m.step, m.self, m.results, m.runs, m.notices, m.ports, m.over_limits);
  }
};

inline void post(detail::mpi_mailbox& mailbox, rank to, const auto& message) {
  detail::wire::bytes bytes;
  detail::wire::put(bytes, message);
  mailbox.post(static_cast<int>(to), bytes);
}

/// The longest time that one step can take.
inline std::chrono::seconds step_limit(const arguments& args) {
  return args.run_limit + 2 * args.timeout();
}

}  // namespace verbench::tools::mpi::fabric
