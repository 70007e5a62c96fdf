#pragma once
// What every kind of result file shares. `report::envelope` in the library writes the first keys.
// docs/results.md describes every key. Add keys, and never change one. Readers ignore unknown keys.

#include "results/json/node.hpp"

namespace verbench::tools::results {

/// Reads a result of any kind. Errors do not name the file.
saved_result read_json_result(const json_node& document);

void check_schema(const json_node& document);
run_status status_in(const json_node& document);

/// Adds what `document` says about the two hosts to what `into` knows already.
void read_hosts(const json_node& document, saved_result& into);

/// Serializes the members of `head` and then a "rows" array, with one member or row on each line.
/// Rows are built one at a time, because a tree of a million rows would need gigabytes.
std::string dump_with_rows(const json_tree& head, std::size_t row_count,
                           const std::function<json_tree(std::size_t)>& row_at);

}  // namespace verbench::tools::results
