#include <verbench/session/raw/session.hpp>  // This path was released, so it forwards.
