#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "common/whole_file.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Reads a JSON result, or the saved output of perftest, OSU or IMB. For anything else it throws a
/// usage `error` that names the file.
saved_result read_file(const std::filesystem::path& path);

/// Like `read_file`, for text in memory. `source` names the text in errors.
saved_result read_text(std::string_view text, const std::string& source);

/// Reads the files that a user named, and prints their notes to stderr, so that no row is dropped
/// silently. A file that is named twice has its notes printed once.
/// The log of a soak is no result. It goes to `read_soak`, or is refused if that is empty.
std::vector<saved_result> read_inputs(std::span<const std::string> paths,
                                      const std::function<void(file_reader&)>& read_soak = {});

/// Throws unless `flag` can write to `path` without replacing one of `inputs` or any other result.
/// If `path` is `-`, reserves stdout.
void check_output_file(std::string_view flag, const std::filesystem::path& path,
                       std::span<const std::string> inputs);

/// Reads a log with any number of runs of perftest, OSU and IMB, mixed with other terminal output.
/// Errors do not name the file.
saved_result read_log(std::string_view text);

}  // namespace verbench::tools::results
