#pragma once

#include <exception>
#include <filesystem>

#include <verbench/measure/result.hpp>

namespace verbench::tools {

/// Writes a whole file or leaves the old one. `problem` is null after a good run.
void write_json(const std::filesystem::path& path, const result& run,
                const std::exception* problem);

}  // namespace verbench::tools
