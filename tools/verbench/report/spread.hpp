#pragma once

namespace verbench::tools::reporting {

/// A value, and the range of those that it stands for.
struct spread {
  double middle = 0;
  double low = middle;
  double high = middle;

  [[nodiscard]] spread times(double factor) const {
    return {middle * factor, low * factor, high * factor};
  }
};

}  // namespace verbench::tools::reporting
