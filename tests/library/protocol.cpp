// The one source file that a program with VERBENCH_SEPARATE_PROTOCOL needs.

#include <verbench/implementation.hpp>
