// The one source file that a program with VERBENCH_SEPARATE_PROTOCOL needs.

#include <verbench/protocol/entry_points.hpp>
