#pragma once
// The file of --prometheus, for node_exporter's textfile collector.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/command_line.hpp"

namespace verbench::tools {

/// Collects the samples of one command: "check", "soak", "suite" or "fabric". Every series gets
/// the label `file`, because node_exporter drops a series that two files of its folder share.
class prometheus_file {
 public:
  /// A label with an empty value is left out, which means the same to Prometheus.
  using labels = std::vector<std::pair<std::string_view, std::string>>;

  /// Throws a usage `error` if the path cannot be written. With no path, all calls do nothing.
  prometheus_file(std::optional<std::string> path, std::string_view command);

  [[nodiscard]] bool has_path() const { return path_.has_value(); }

  /// Sets a sample of verbench_COMMAND_NAME. It replaces an earlier one with the same labels.
  void gauge(std::string_view name, std::string_view help, const labels& of, double value);
  /// Like `gauge`, for a count that rises while the command runs. The name ends in _total.
  void counter(std::string_view name, std::string_view help, const labels& of, double value);

  /// Replaces the file atomically, adding ..._success, ..._exit_code and
  /// ..._last_run_timestamp_seconds. Then forgets the samples.
  void write(int exit_code);

  /// Like `write`, unless the file has this exit code already and no sample has been set since.
  void finish(int exit_code);

 private:
  struct metric {
    std::string_view type;
    std::string help;
    std::map<std::string, double> samples;  ///< By their labels, as they are written.
  };

  void set(std::string_view type, std::string_view name, std::string_view help, labels of,
           double value);

  std::optional<std::string> path_;
  std::string file_label_;
  std::string prefix_;
  std::map<std::string, metric> metrics_;
  std::optional<int> written_exit_code_;
};

/// --prometheus FILE
flag prometheus_flag(std::optional<std::string>& path);

/// Runs a command, and writes its file however it ends, with the samples set so far. `body` gets a
/// file with no path, and assigns the real one to it once the flags are known to be good.
int run_with_prometheus(std::string_view command, std::span<char*> argv,
                        const std::function<int(prometheus_file&)>& body);

/// For a command that failed before it had a `prometheus_file`: writes `exit_code` to the file that
/// `argv` names, if there is one and it can be written. The other flags need not be valid.
void write_early_failure(std::string_view command, std::span<char*> argv, int exit_code);

}  // namespace verbench::tools
