#pragma once
// The tables, in the layouts that readers of OSU's and Intel's output expect.

#include <string>
#include <string_view>

#include "mpi/benchmarks/statistics.hpp"

namespace verbench::tools::mpi::benchmarks {

/// What comes before the first table.
std::string opening_text(const arguments& args, std::string_view mpi_library);

/// The lines above a table's rows.
std::string heading_text(const table_plan& table, const arguments& args, int world_size);

std::string row_text(const row& done, const table_plan& table, const arguments& args);

/// What follows the last table of a successful run.
std::string closing_text(const arguments& args);

}  // namespace verbench::tools::mpi::benchmarks
