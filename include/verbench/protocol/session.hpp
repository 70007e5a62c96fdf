#include <verbench/session/native.hpp>  // This path was released, so it forwards.
