#pragma once

#include <regex>
#include <stdexcept>
#include <string>

#include "support/process.hpp"
#include "support/prometheus.hpp"

namespace support {

/// The real node_exporter on a free loopback port, with only its textfile collector.
class node_exporter {
 public:
  explicit node_exporter(const std::string& folder)
      : running_({prometheus_program("prometheus-node-exporter"),
                  "--web.listen-address=127.0.0.1:0", "--collector.disable-defaults",
                  "--collector.textfile", "--collector.textfile.directory=" + folder}) {
    const auto listens = [&] {
      const std::string log = running_.err();
      std::smatch found;
      if (std::regex_search(log, found, std::regex(R"(address=(127\.0\.0\.1:\d+)\s)")))
        url_ = "http://" + found.str(1) + "/metrics";
      return !url_.empty();
    };
    if (!eventually(listens)) throw std::runtime_error("node_exporter said: " + running_.err());
  }

  /// Throws if node_exporter has rejected a file or a series.
  [[nodiscard]] metrics scrape() const {
    const finished got = run({"curl", "--silent", "--fail", "--noproxy", "*", url_});
    const metrics found(got.out);
    if (got.exit_code != 0 || found.value("node_textfile_scrape_error") != 0 ||
        found.value("promhttp_metric_handler_errors_total", {{"cause", "gathering"}}) != 0 ||
        running_.err().find("level=error") != std::string::npos)
      throw std::runtime_error("node_exporter said: " + running_.err());
    return found;
  }

 private:
  process running_;
  std::string url_;
};

}  // namespace support
