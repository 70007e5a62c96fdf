#include <verbench/config/options.hpp>  // This path was released, so it forwards.
