#pragma once
// The two hosts of a suite, as places where its commands run.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "suite/agent/connection.hpp"
#include "suite/arguments.hpp"

namespace verbench::tools::suite {

invocation invocation_of(const step& command);

/// Adds the output of one step of a row to `row`. If it is the first to fail, it gives the row its
/// status and its reason, which then starts with `role_in_row`.
void add_step_result(process_result found, std::string_view role_in_row, process_result& row);

class suite_hosts {
 public:
  explicit suite_hosts(const arguments& args) : args_(args) {}

  /// Starts the host's agent at the first call. With --loopback, the server is this host.
  agent_connection& agent(role end);
  void throw_if_lost() const;
  void check_alive();

  /// Waits until no other suite changes the hosts, and keeps others from doing so.
  void lock_for_changes(bool server_too);

  /// Starts verbench serve on the server until the suite ends, and returns the path of a file with
  /// its token. Throws if it does not start, as when one is already running.
  std::string start_server(bool with_gpu);

  /// Throws at a stop request.
  process_result run(const step& command);

  /// From now on these steps will run, even if this process is killed. `row` identifies them.
  void arm_teardown(std::size_t row, const std::vector<step>& steps);
  [[nodiscard]] bool is_armed(std::size_t row) const { return armed_.contains(row); }
  /// The latest first.
  [[nodiscard]] std::vector<std::size_t> armed_rows() const {
    return {arming_order_.rbegin(), arming_order_.rend()};
  }
  /// Runs every step, even after a failure or a stop request.
  process_result run_teardown(std::size_t row);

 private:
  void lock(agent_connection& host) const;

  const arguments& args_;
  std::optional<agent_connection> client_;
  std::optional<agent_connection> server_;
  /// Each row's deferred steps and their ids, last step first.
  std::map<std::size_t, std::vector<std::pair<step, int>>> armed_;
  std::vector<std::size_t> arming_order_;
  detail::descriptor token_file_;
};

}  // namespace verbench::tools::suite
