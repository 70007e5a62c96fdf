#pragma once
// The helper processes of one row.

#include <vector>

#include "suite/hosts.hpp"

namespace verbench::tools::suite {

class running_helpers {
 public:
  running_helpers(suite_hosts& hosts, std::stop_token stop)
      : hosts_(hosts), stop_(std::move(stop)) {}
  running_helpers(const running_helpers&) = delete;
  running_helpers& operator=(const running_helpers&) = delete;
  ~running_helpers();

  /// Returns once the helper is ready, or has failed or skipped `row`.
  void start(const helper& planned, process_result& row);

  /// Ends those that still run. One that has failed by itself fails `row`.
  void end(process_result& row);

 private:
  bool is_ready(const helper& planned, int id, deadline until, process_result& last_probe);

  suite_hosts& hosts_;
  std::stop_token stop_;
  std::vector<std::pair<const helper*, int>> running_;
};

}  // namespace verbench::tools::suite
