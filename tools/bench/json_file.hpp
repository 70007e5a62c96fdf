#pragma once

#include <exception>
#include <filesystem>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include <verbench/measure/result.hpp>

namespace verbench::tools {

/// Writes a whole file or leaves the old one. `problem` is null after a good run.
void write_json(const std::filesystem::path& path, const result& run,
                const std::exception* problem);

// The parts that other kinds of result share.

/// In UTC.
std::string start_of_process();
std::string_view status_after(const std::exception* problem);
nlohmann::ordered_json error_as_json(const std::exception* problem);
std::string options_as_json(const settings& chosen);
nlohmann::ordered_json host_as_json(const host& end);

}  // namespace verbench::tools
