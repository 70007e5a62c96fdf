#include <verbench/kernel.hpp>  // This path was released, so it forwards.
