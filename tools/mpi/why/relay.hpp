#pragma once

#include "mpi/why/verbs_layer.hpp"

namespace verbench::tools::mpi::why {

/// Runs `measure_verbs` between ranks 0 and 1 on a second thread. The calling thread relays the
/// control messages through MPI, so MPI can stay at MPI_THREAD_SINGLE.
verbs_result measure_verbs_through_mpi(const arguments& args, role side);

}  // namespace verbench::tools::mpi::why
