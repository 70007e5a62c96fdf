#pragma once
// The rank and job size, from the environment that Open MPI, MPICH or Slurm sets before MPI_Init.

#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace verbench::tools {

/// The message of a rank that the launcher ends. `verbench suite` skips it, to find the real error.
inline constexpr std::string_view ended_by_launcher = "ended by a signal";

/// From the first of these variables that holds a number.
inline std::optional<int> number_in_environment(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* const value = std::getenv(variable);
    const std::string_view text = value != nullptr ? value : "";
    int number = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc{})
      return number;
  }
  return std::nullopt;
}

inline std::optional<int> rank_from_launcher() {
  return number_in_environment({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"});
}

inline std::optional<int> ranks_from_launcher() {
  return number_in_environment({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"});
}

}  // namespace verbench::tools
