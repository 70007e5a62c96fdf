#include <verbench/os/wait.hpp>  // This path was released, so it forwards.
