#include <verbench/session/standalone.hpp>  // This path was released, so it forwards.
