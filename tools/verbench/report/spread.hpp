#pragma once

namespace verbench::tools::report {

/// A value, and the range of those that it stands for.
struct value_range {
  double middle = 0;
  double low = middle;
  double high = middle;

  [[nodiscard]] value_range times(double factor) const {
    return {middle * factor, low * factor, high * factor};
  }
};

}  // namespace verbench::tools::report
