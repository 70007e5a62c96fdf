#pragma once
// Reads the records that json/soak.hpp writes, one line at a time. Bad values throw a usage
// `error`.

#include <cstddef>
#include <string_view>

#include "results/json/envelope.hpp"
#include "results/model/soak.hpp"

namespace verbench::tools::results {

soak_start read_soak_start(const json_node& record);
soak_interval read_soak_interval(const json_node& record, std::size_t nics);
soak_event read_soak_event(const json_node& record, soak_event_kind kind, std::size_t nics);
soak_end read_soak_end(const json_node& record);

/// Reads an interval without building a JSON tree, which would take most of a long log's time.
/// Returns false, and leaves `into` unspecified, unless the line is laid out exactly as `log_line`
/// writes it and has good values. `read_soak_interval` then reads it, or says what is wrong.
bool scan_soak_interval(std::string_view line, std::size_t nics, soak_interval& into);

}  // namespace verbench::tools::results
