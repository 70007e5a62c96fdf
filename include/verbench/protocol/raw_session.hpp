#include <verbench/session/raw/with_control.hpp>  // This path was released, so it forwards.
