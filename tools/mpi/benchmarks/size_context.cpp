#include "mpi/benchmarks/size_context.hpp"

#include <algorithm>

namespace verbench::tools::mpi::benchmarks {

MPI_Datatype size_context::type() const {
  switch (table.type) {
    case element::byte: break;
    // The MPI standard allows no arithmetic on MPI_CHAR.
    case element::character:
      return test().is_reduction() || test().moves_one_element() ? MPI_SIGNED_CHAR : MPI_CHAR;
    case element::integer: return MPI_INT;
    case element::real: return MPI_FLOAT;
    case element::double_real: return MPI_DOUBLE;
  }
  return MPI_BYTE;
}

std::size_t size_context::batch() const {
  const std::size_t wanted =
      table.aggregate ? run.iterations : static_cast<std::size_t>(table.window);
  if (validator == nullptr) return wanted;
  const std::size_t room =
      16 * mebibyte / static_cast<std::size_t>(test().has_block_per_peer() ? ranks() : 1);
  return std::clamp<std::size_t>(room / std::max<std::size_t>(run.bytes, 1), 1, wanted);
}

slots size_context::slots_for(std::size_t bytes, std::size_t distinct) const {
  if (validator != nullptr) return {bytes, bytes, std::max(distinct, batch())};
  if (args.cache_bytes == 0 || !test().has_sizes()) return {bytes, bytes, distinct};
  // A spare line between buffers keeps the prefetcher from reaching the next.
  const std::size_t line = args.cache_line_bytes;
  const std::size_t stride = (((bytes + line - 1) / line) + 1) * line;
  return {bytes, stride, std::max(distinct, (2 * args.cache_bytes / stride) + 1)};
}

}  // namespace verbench::tools::mpi::benchmarks
