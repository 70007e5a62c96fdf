#pragma once
// Results with figures that the tests choose.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "results/model/result.hpp"

namespace made_up {

using verbench::tools::results::figure;
using verbench::tools::results::measurement;
using verbench::tools::results::origin;
using verbench::tools::results::saved_result;
using verbench::tools::results::saved_test;
using verbench::tools::results::verdict;
using files = std::vector<saved_result>;

inline measurement row_of(std::uint64_t size, figure which, double value) {
  measurement made{size, 1000};
  made[which] = value;
  return made;
}

inline measurement latency(std::uint64_t size, double us) {
  return row_of(size, figure::median_us, us);
}
inline measurement bandwidth(std::uint64_t size, double gbps) {
  return row_of(size, figure::gbps, gbps);
}

inline saved_test passed(std::string name, std::vector<measurement> rows = {},
                         double line_rate = 0) {
  saved_test made;
  made.name = std::move(name);
  made.measurements = std::move(rows);
  made.line_rate_gbps = line_rate;
  return made;
}

inline saved_test ended(std::string name, verdict outcome, int status, std::string reason,
                        std::string known_issue = {}) {
  saved_test made = passed(std::move(name));
  made.outcome = outcome;
  made.status = status;
  made.reason = std::move(reason);
  made.known_issue = std::move(known_issue);
  return made;
}

inline saved_result suite(std::vector<saved_test> tests, std::string source = "run.json") {
  saved_result made;
  made.source = std::move(source);
  made.kind = origin::suite;
  made.suite = "nightly";
  made.tests = std::move(tests);
  return made;
}

}  // namespace made_up
