#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace verbench::tools::mpi::benchmarks {

/// The MPI datatype of a message's elements.
enum class element : std::uint8_t { byte, character, integer, real, double_real };

constexpr std::size_t size_of(element type) {
  constexpr std::array sizes{sizeof(char), sizeof(char), sizeof(int), sizeof(float),
                             sizeof(double)};
  return sizes.at(static_cast<std::size_t>(type));
}

constexpr std::string_view name_of(element type) {
  constexpr std::array names{"MPI_BYTE", "MPI_CHAR", "MPI_INT", "MPI_FLOAT", "MPI_DOUBLE"};
  return names.at(static_cast<std::size_t>(type));
}

}  // namespace verbench::tools::mpi::benchmarks
