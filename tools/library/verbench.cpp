// The only source file of libverbench.

#include <verbench/implementation.hpp>
