#pragma once
// What a report keeps of a soak's log, and the verdicts on it.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/soak/timeline.hpp"
#include "report/table.hpp"
#include "results/json/soak_log.hpp"

namespace verbench::tools::report {

/// The soaks that have charts and tables of their own have this many NICs between them, at most.
inline constexpr std::size_t max_nics_in_detail = results::max_soak_nics;

struct soak_verdict {
  cell word;  ///< PASS, FAIL or INCOMPLETE.
  /// The findings, the gravest first, and then anything else that kept the soak from passing.
  std::vector<std::string> reasons{};
};

/// The findings are those of the command, since both use `soak_summary`.
soak_verdict verdict_on(const results::logged_soak& soak);

struct shown_nic {
  std::string name;
  results::soak_nic ends;
  results::nic_totals totals{};
  bool has_finding = false;
  nic_timeline timeline{};
};

struct soak_details {
  results::soak_start start;
  std::vector<shown_nic> nics{};
  std::vector<std::string> reasons{};
  /// The most by which an interval's time differs from the start plus its elapsed time.
  double clock_step_s = 0;
};

struct shown_soak {
  std::size_t number = 0;
  results::wall_time started{};
  double elapsed_s = 0;
  std::string link;  ///< Such as "node1 ↔ node2, 8 NICs".
  bool software = false;
  cell word{};
  std::string first_reason{};
  std::optional<soak_details> details{};  ///< Empty beyond `max_nics_in_detail`.
};

struct soak_log {
  std::vector<shown_soak> soaks;
  std::vector<std::string> lost_soaks;  ///< A sentence for each start record that is cut.
};

soak_log read_soaks(const results::soak_source& source);

}  // namespace verbench::tools::report
