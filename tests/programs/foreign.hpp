#pragma once
// Running programs that are not ours on the embedded device.

#include <string>

#include "pair.hpp"

namespace programs {

/// An installed program with its flags: stock("ib_send_lat -n 10").
command stock(const std::string& line);

/// These clients do not retry, and their servers accept only one connection.
bool is_listening(const std::string& port);

/// On a busy machine perftest can fail to fit its clock, and then prints zeros or exits. Such a run
/// says nothing of us, and is made again, up to this many times in all.
inline constexpr int max_stock_attempts = 5;
bool lost_its_clock(const finished& stock_run);

struct outputs {
  std::string client;
  std::string server;
};

/// Runs a pair that must succeed and break no rule. `device` holds flags for `verbench soft`.
outputs run_stock(const std::string& line, const std::string& device = "",
                  const std::string& server_flags = "",
                  const std::string& client_flags = "127.0.0.1");

/// The same on another device, such as the provider rig's.
outputs run_stock_under(const command& prefix, const std::string& line,
                        const std::string& server_flags = "",
                        const std::string& client_flags = "127.0.0.1");

}  // namespace programs
