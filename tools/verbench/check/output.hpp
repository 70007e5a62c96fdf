#pragma once
// A check's result as text, as JSON and as Prometheus's samples.

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "check/judge.hpp"
#include "common/prometheus.hpp"

namespace verbench::tools::check {

struct check_result {
  observation seen{};
  std::vector<finding> findings{};
  loopback_memory loopback = loopback_memory::none;
};

/// The verdict and its cause, in at most 80 characters of ASCII.
std::string headline(verdict given, std::string_view cause);
std::string headline(const check_result& result);

/// What follows the headline: each finding with its remedy, and a table of the ports.
std::string details(const check_result& result);

/// `problem` is what kept the check from running, if anything did.
std::string json_text(const check_result& result, const std::exception* problem);

void add_samples(const check_result& result, prometheus_file& file);

}  // namespace verbench::tools::check
