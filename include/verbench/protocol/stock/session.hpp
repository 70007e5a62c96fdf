#include <verbench/session/perftest/session.hpp>  // This path was released, so it forwards.
