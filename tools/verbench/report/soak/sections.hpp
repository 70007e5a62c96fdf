#pragma once
// The parts of a report on a soak's log. formats.cpp arranges them.

#include <cstdint>
#include <string>
#include <vector>

#include <verbench/measure/counter_names.hpp>

#include "report/sections.hpp"
#include "report/soak/soaks.hpp"

namespace verbench::tools::report {

// tables.cpp

/// Such as "2026-01-31 12:00:00 UTC".
std::string clock_text(results::wall_time time);
/// Such as "0.3 s", "12 min 5 s" or "7 d".
std::string duration_text(double seconds);

struct risen_counter {
  std::string name;
  role side;
  std::uint64_t rise;
  detail::counter_severity severity;
};

/// Those of both ends, the gravest first.
std::vector<risen_counter> risen_counters(const shown_nic& nic);

page_header header_of(const soak_log& log);
std::string anchor_of(const shown_soak& soak);
table soaks_table(const soak_log& log);

/// The settings and limits, and any warning about the clock. A sentence each.
std::vector<std::string> settings_of(const soak_details& soak);
/// Empty if the header of the log has them all.
table findings_table(const soak_log& log, const soak_details& soak);
table nics_table(const soak_details& soak);
table events_table(const soak_details& soak);
/// Empty if the table has every event.
std::string note_on_events(const soak_details& soak);
table counters_table(const soak_details& soak);

// plots.cpp: HTML

/// The charts of all NICs together, and then those of each.
std::string timeline_charts(const soak_details& soak, double elapsed_s);

}  // namespace verbench::tools::report
