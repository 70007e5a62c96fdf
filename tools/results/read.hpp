#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Reads a result's JSON, or saved output of perftest, OSU or IMB. Throws `error`, as bad usage
/// and with the file's name, at anything else.
saved_result read_file(const std::filesystem::path& path);

/// The same for text that is at hand already.
saved_result read_text(std::string_view text, const std::string& source);

/// To stderr. Whoever reads a user's file must call this, so that no row is dropped in silence.
void print_notes(const saved_result& result);

}  // namespace verbench::tools::results
