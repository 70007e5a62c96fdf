#include <verbench/kernel/features/policy.hpp>  // This path was released, so it forwards.
