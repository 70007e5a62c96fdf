#pragma once
// Ours against stock perftest, with the same command line on both sides.

#include <string>
#include <vector>

#include "pair.hpp"

namespace programs {

struct venue {
  command prefix = soft();
  std::string host = "127.0.0.1";
  /// Stock perftest mostly waits on the clock, so several pairs can run at once.
  unsigned at_once = 8;
  std::string our_flags{};  ///< Flags that perftest lacks.
  command to_server{};      ///< Runs the server on another host, which shares the temporary folder.
};

/// Runs each line with ours as the client and as the server, and checks both sides' rows.
void check_interop(const std::vector<std::string>& lines, const venue& where = {});

}  // namespace programs
