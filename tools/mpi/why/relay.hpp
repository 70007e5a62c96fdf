#pragma once

#include "mpi/why/verbs_layer.hpp"

namespace verbench::tools::mpi::why {

/// `measure_verbs` between ranks 0 and 1. The runs have threads of their own, and the caller's
/// passes their control messages through MPI, which can so stay at MPI_THREAD_SINGLE.
verbs_result measure_verbs_through_mpi(const arguments& args, role side);

}  // namespace verbench::tools::mpi::why
