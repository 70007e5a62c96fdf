#include <verbench/session/run_context.hpp>  // This path was released, so it forwards.
