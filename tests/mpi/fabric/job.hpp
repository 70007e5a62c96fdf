#pragma once
// Runs an MPI job on the embedded device, and reads its JSON result.

#include <string>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "mpi/launcher.hpp"

namespace mpi_tests {

inline command our_tool(const std::string& arguments) {
  return command{TOOLS_DIR "/verbench/verbench"} + words(arguments);
}

inline command on_soft(const std::string& flags = "") { return our_tool("soft " + flags + " --"); }

struct job_result : finished {
  nlohmann::json result;

  [[nodiscard]] std::vector<std::string> outliers() const {
    std::vector<std::string> found;
    for (const nlohmann::json& each : result.at("outliers"))
      found.push_back(each["kind"].get<std::string>() + each["ranks"].dump());
    return found;
  }
};

inline job_result run_fabric(const launcher& mpi, int ranks, const std::string& flags,
                             const command& prefix = on_soft()) {
  const scratch_folder folder;
  const finished done =
      run_job(mpi.line(ranks, "fabric --json " + (folder / "f.json") + ' ' + flags, prefix));
  return {done, nlohmann::json::parse(contents_of(folder / "f.json"), nullptr, false)};
}

}  // namespace mpi_tests
