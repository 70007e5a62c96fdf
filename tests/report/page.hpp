#pragma once
// A report as a reader sees it: parsed by xmllint, with charts read off their own labelled axes.

#include <string>
#include <vector>

#include "made_up.hpp"
#include "report/formats.hpp"
#include "support/process.hpp"

namespace reading {

using texts = std::vector<std::string>;

class page {
 public:
  /// Throws unless it is well-formed.
  explicit page(const made_up::files& saved,
                const verbench::tools::report::judgements& judged = {});
  explicit page(std::string html);

  [[nodiscard]] const std::string& html() const { return html_; }
  /// Of the first node at an XPath.
  [[nodiscard]] std::string text(const std::string& path) const;
  [[nodiscard]] int count(const std::string& path) const;
  /// The value of each attribute or text node at an XPath.
  [[nodiscard]] texts each(const std::string& path) const;

 private:
  [[nodiscard]] std::string evaluate(const std::string& expression) const;

  support::scratch_folder folder_;
  std::string html_;
};

/// From places to values, by the first and last labels of an axis.
class ruler {
 public:
  ruler(const page& whole, const std::string& svg, const std::string& axis);
  [[nodiscard]] double value_at(double place) const;

 private:
  std::vector<double> places_;
  std::vector<double> values_;
  bool logarithmic_;
};

struct spot {
  double x;
  double y;
};

/// On a tail axis, x is the N of "1 in N samples is slower".
class chart {
 public:
  chart(const page& whole, const std::string& title, const std::string& section = "charts");

  /// Lines count from 1, in the order of the legend.
  [[nodiscard]] std::vector<spot> markers(int line = 1) const;
  [[nodiscard]] std::vector<spot> curve(int line = 1) const;
  [[nodiscard]] std::vector<spot> band(int line = 1) const;
  /// The values at which attributes such as `line/@y1` lie.
  [[nodiscard]] std::vector<double> along(const std::string& axis, const std::string& path) const;
  [[nodiscard]] std::vector<double> bar_ends() const;
  [[nodiscard]] texts legend() const;

 private:
  [[nodiscard]] std::vector<spot> spots(int line, const std::string& attribute) const;

  const page* whole_;
  std::string svg_;
};

}  // namespace reading
