#pragma once
// The embedded device's hosts with eight rails. Each NIC carries 1 Gb/s, by the clock. A loaded
// host can only lower that, so the tests' lower bounds are loose and their upper bounds are tight.

#include <string>
#include <vector>

#include "programs/pair.hpp"

namespace programs {

/// Separate rails on RoCE.
inline command rails(const std::string& flags = "") { return soft("--profile rails8 " + flags); }

/// InfiniBand, where every NIC reaches every other.
inline command joined_rails(const std::string& flags = "") {
  return soft("--profile rails8-ib " + flags);
}

inline double gbps_in(const json& report, std::size_t row = 0) {
  return report.at("rows").at(row).at("bandwidth").at("bytes_per_s").get<double>() * 8 / 1e9;
}

/// The NICs from soft0 to soft9 that `text` mentions, such as "35".
inline std::string nics_in(const std::string& text) {
  std::string digits;
  for (const char digit : std::string("0123456789")) {
    if (contains(text, std::string("soft") + digit)) digits += digit;
  }
  return digits;
}

/// The last line of stderr, without its remedy.
inline std::string cause_in(const finished& done) {
  const std::vector<std::string> all = lines(done.err);
  return all.empty() ? "" : all.back().substr(0, all.back().find("; "));
}

}  // namespace programs
