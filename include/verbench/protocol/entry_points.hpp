#include <verbench/implementation.hpp>  // This path was released, so it forwards.
