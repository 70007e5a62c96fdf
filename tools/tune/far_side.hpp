#pragma once

#include "tune/order.hpp"

namespace verbench::tools::tuning {

/// Serves one client's runs until it is done. Throws if it is gone, or gives up.
void be_far_side(order given);

}  // namespace verbench::tools::tuning
