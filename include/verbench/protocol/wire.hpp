#include <verbench/control/codec.hpp>  // This path was released, so it forwards.
