#include <verbench/benchmark.hpp>  // This path was released, so it forwards.
