#pragma once
// verbench soak as its tests run it.

#include <string>
#include <vector>

#include "suite/lasting.hpp"

namespace soaking {

using namespace programs;  // NOLINT(google-build-using-namespace)

/// Throws unless every line of the file is a whole JSON record.
std::vector<json> read_log(const std::string& path);

struct soak_result : finished {
  std::vector<json> log;

  [[nodiscard]] std::vector<json> records(const std::string& kind) const;
  /// The devices that the findings name, each once.
  [[nodiscard]] std::vector<std::string> blamed() const;
  /// A counter's rise over all intervals. `key` is "counters" or "peer_counters".
  [[nodiscard]] double rise_of(const std::string& key, const std::string& name,
                               std::size_t nic) const;
};

class running_soak {
 public:
  /// `line` is the whole command but --log.
  explicit running_soak(const command& line) : running(line + command{"--log", log_path}) {}

  /// Waits until the log has that many records of a kind.
  void await(const std::string& kind, std::size_t count = 1) const;
  soak_result finish();

  scratch_folder folder;
  std::string log_path = folder / "soak.jsonl";
  process running;
};

/// Runs a soak against a new server. Each side has its own flags for verbench soft.
soak_result soak_on(const std::string& client_device, const std::string& server_device,
                    const std::string& flags);

}  // namespace soaking
