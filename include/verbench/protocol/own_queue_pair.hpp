#include <verbench/session/user_qp.hpp>  // This path was released, so it forwards.
