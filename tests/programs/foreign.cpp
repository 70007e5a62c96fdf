#include "foreign.hpp"

#include <fstream>

#include <fmt/format.h>

namespace programs {

command stock(const std::string& line) { return words("/usr/bin/" + line); }

bool lost_its_clock(const finished& stock_run) {
  return contains(stock_run.out + stock_run.err, "Correlation coefficient");
}

bool is_listening(const std::string& port) {
  const std::string in_hex = fmt::format(":{:04X} ", std::stoi(port));
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6", "/proc/net/unix"}) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
      if (contains(line, in_hex) && contains(line, " 0A ")) return true;
      if (line.ends_with("/tcp-" + port) && contains(line, " 00010000 ")) return true;
    }
  }
  return false;
}

outputs run_stock_under(const command& prefix, const std::string& line,
                        const std::string& server_flags, const std::string& client_flags) {
  INFO(line);
  finished client;
  finished served;
  for (int attempt = 0; attempt < max_stock_attempts; ++attempt) {
    const std::string port = free_port();
    process server(prefix + stock(fmt::format("{} -p {} {}", line, port, server_flags)));
    REQUIRE(eventually([&] { return is_listening(port); }));
    client = run(prefix + stock(fmt::format("{} -p {} {}", line, port, client_flags)));
    served = server.wait();
    if (!lost_its_clock(client) && !lost_its_clock(served)) break;
  }
  INFO(client.out, client.err, served.out, served.err);
  CHECK(client.exit_code == 0);
  CHECK(served.exit_code == 0);
  for (const std::string& said : lines(client.err + served.err)) {
    // This one does not wait for its peer to be ready, and relies on being retried.
    if (line == "ibv_xsrq_pingpong" && contains(said, "rule peer-not-ready")) continue;
    CHECK_FALSE(contains(said, "softnic: rule"));
  }
  CHECK_FALSE(contains(client.out + served.out, "invalid data"));
  return {client.out, served.out};
}

outputs run_stock(const std::string& line, const std::string& device,
                  const std::string& server_flags, const std::string& client_flags) {
  INFO("on ", device);
  return run_stock_under(soft(device), line, server_flags, client_flags);
}

}  // namespace programs
