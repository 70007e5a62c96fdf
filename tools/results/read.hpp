#pragma once

#include <filesystem>
#include <span>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Reads a result's JSON, or saved output of perftest, OSU or IMB. Throws `error`, as bad usage
/// and with the file's name, at anything else.
saved_result read_file(const std::filesystem::path& path);

/// The same for text that is at hand already.
saved_result read_text(std::string_view text, const std::string& source);

/// Reads the files that a user named, and prints their notes to stderr, so that no row is dropped
/// silently. A file that is named twice has its notes printed once.
std::vector<saved_result> read_inputs(std::span<const std::string> paths);

}  // namespace verbench::tools::results
