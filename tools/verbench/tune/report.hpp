#pragma once
// What verbench tune prints.

#include <optional>
#include <string>
#include <string_view>

#include <verbench/measure/result.hpp>

#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/space.hpp"

namespace verbench::tools::tune {

class report {
 public:
  /// `first` is the first run, which shows the devices and the message size.
  report(const arguments& args, const result& first) : args_(args), first_(first) {}

  /// The goal, the devices, and the header of the table of candidates.
  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string tried(const setting& candidate, double score) const;
  [[nodiscard]] static std::string skipped(const setting& candidate, std::string_view reason);

  /// `found` is empty if the search chose the defaults.
  [[nodiscard]] std::string conclusion(const std::optional<comparison>& found,
                                       const options& of_candidate) const;

  /// Replaces the conclusion if only the defaults could run.
  [[nodiscard]] static std::string nothing_compared();

  /// The setting as a command line, and as a C++ type with its options.
  [[nodiscard]] std::string usage(const setting& chosen, const options& of_chosen) const;

 private:
  [[nodiscard]] std::string figure(double score) const;
  [[nodiscard]] std::string command(const options& of_chosen) const;
  [[nodiscard]] std::string type(const setting& chosen, const options& of_chosen) const;

  const arguments& args_;
  const result& first_;
};

}  // namespace verbench::tools::tune
