#include <verbench/kernel/worker_threads.hpp>  // This path was released, so it forwards.
