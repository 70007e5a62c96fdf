#pragma once
// Running a benchmark as two processes, and checking what they report.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <verbench/variant/kinds.hpp>

#include "support/process.hpp"
#include "support/text.hpp"

namespace programs {

using namespace support;  // NOLINT(google-build-using-namespace)
using nlohmann::json;

/// One of our programs with its flags: ours("ib_send_lat -n 10").
command ours(const std::string& line);

/// A prefix that runs a command on the embedded device.
command soft(const std::string& flags = "");

inline const std::vector<std::string> all_programs{"ib_send_lat",   "ib_write_lat", "ib_read_lat",
                                                   "ib_atomic_lat", "ib_send_bw",   "ib_write_bw",
                                                   "ib_read_bw",    "ib_atomic_bw"};

struct plan {
  std::string client;  ///< The program and its flags. The server is the same program.
  std::string server_flags{};
  command client_prefix = soft();
  command server_prefix = client_prefix;
  std::string host = "127.0.0.1";
};

struct side : finished {
  json report;  ///< Null if it wrote none.

  [[nodiscard]] const json& rows() const { return report.at("rows"); }
  [[nodiscard]] const json& option(const std::string& key) const {
    return report.at("options").at(key);
  }
};

struct both_sides {
  side client;
  side server;
};

json read_json(const std::string& path);

/// Set by tests/run --all: slow matrices are run in full.
bool thorough();

/// Scripts search a run's output for these words.
bool sounds_like_trouble(std::string text);

/// Runs both ends in one process, which must succeed.
side loopback(const std::string& line, const command& prefix = soft());

/// Checks that a command line gets one line on stderr, which holds both texts, and nothing else.
void check_refused(const std::string& line, const std::string& names, const std::string& suggests,
                   int exit_code = 2, const command& prefix = soft());

std::string free_port();

/// A server that is listening on a free port, and in time its client.
class running_pair {
 public:
  explicit running_pair(plan what);

  [[nodiscard]] const std::string& port() const { return port_; }
  void start_client();
  both_sides finish(std::chrono::milliseconds limit = 180s);

 private:
  plan plan_;
  scratch_folder folder_;
  std::string port_;

 public:
  process server;
  std::optional<process> client;
};

both_sides run_pair(const plan& what);

/// Runs a pair that must succeed, and checks every count and byte that both sides report.
both_sides run_and_verify(const plan& what);

/// One command line for every legal test, verb and connection type, from the library's own rule.
/// It leaves out DC and SRD, which only the provider rig has.
std::vector<std::string> matrix_lines(bool rdma_cm);
std::vector<std::string> matrix_lines(verbench::connection_kind type);

/// The lines of stdout that hold figures, each split into its columns.
std::vector<std::vector<std::string>> table_rows(const std::string& out);

}  // namespace programs
