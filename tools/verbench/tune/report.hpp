#pragma once
// What verbench tune prints.

#include <optional>
#include <string>
#include <string_view>

#include <verbench/measure/result.hpp>

#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/space.hpp"

namespace verbench::tools::tuning {

class report {
 public:
  /// `first` is any run of this order.
  report(const order& given, const result& first) : order_(given), first_(first) {}

  /// What is tuned and where, and the head of the table of candidates.
  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string tried(const setting& candidate, double score) const;
  [[nodiscard]] static std::string skipped(const setting& candidate, std::string_view reason);

  /// `found` is empty if the search chose the defaults.
  [[nodiscard]] std::string verdict(const std::optional<comparison>& found,
                                    const options& of_candidate) const;

  /// In place of the verdict.
  [[nodiscard]] static std::string nothing_compared();

  /// How to get a setting, from the benchmark and from the header.
  [[nodiscard]] std::string recipe(const setting& chosen, const options& of_chosen) const;

 private:
  [[nodiscard]] std::string figure(double score) const;
  [[nodiscard]] std::string command(const options& of_chosen) const;
  [[nodiscard]] std::string type(const setting& chosen, const options& of_chosen) const;

  const order& order_;
  const result& first_;
};

}  // namespace verbench::tools::tuning
