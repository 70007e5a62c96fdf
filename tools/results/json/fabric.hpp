#pragma once
// Writes and reads "kind": "fabric".

#include <span>

#include <verbench/report/outcome.hpp>

#include "results/json/envelope.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::results {

/// The model keeps hosts and options as text, and the file needs their types. So `hosts` replaces
/// each rank's `about`, and `options`, which is from `encode_options` or empty, replaces `options`.
std::string as_json(const saved_fabric& fabric, std::span<const host> hosts,
                    std::string_view options, const verbench::report::outcome& end);
void read_fabric(const json_node& document, saved_result& into);

/// The "options" object, as a client sends it to rank 0.
std::string encode_options(const settings& chosen);

}  // namespace verbench::tools::results
