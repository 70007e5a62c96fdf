#include "mpi/benchmarks/size_context.hpp"

#include <algorithm>

namespace verbench::tools::mpi::level {

MPI_Datatype trial::type() const {
  switch (planned.type) {
    case element::byte: break;
    // The standard has no arithmetic on MPI_CHAR.
    case element::character:
      return what().adds() || what().moves_one_element() ? MPI_SIGNED_CHAR : MPI_CHAR;
    case element::integer: return MPI_INT;
    case element::real: return MPI_FLOAT;
    case element::double_real: return MPI_DOUBLE;
  }
  return MPI_BYTE;
}

std::size_t trial::batch() const {
  const std::size_t wanted =
      planned.aggregate ? run.iterations : static_cast<std::size_t>(planned.window);
  if (checks == nullptr) return wanted;
  const std::size_t room =
      16 * mebibyte / static_cast<std::size_t>(what().has_block_per_peer() ? ranks() : 1);
  return std::clamp<std::size_t>(room / std::max<std::size_t>(run.bytes, 1), 1, wanted);
}

slots trial::slots_for(std::size_t bytes, std::size_t distinct) const {
  if (checks != nullptr) return {bytes, bytes, std::max(distinct, batch())};
  if (asked.cache_bytes == 0 || !what().has_sizes()) return {bytes, bytes, distinct};
  // A spare line between buffers keeps the prefetcher from reaching the next.
  const std::size_t line = asked.cache_line_bytes;
  const std::size_t stride = (((bytes + line - 1) / line) + 1) * line;
  return {bytes, stride, std::max(distinct, (2 * asked.cache_bytes / stride) + 1)};
}

}  // namespace verbench::tools::mpi::level
