#include "trace.hpp"

#include <fstream>

namespace programs {

command trace::prefix(const std::string& flags) const {
  return soft(flags + " --trace " + folder_ / "trace");
}

std::vector<std::string> trace::all(const std::string& event, const std::string& key) const {
  std::vector<std::string> values;
  std::ifstream file(folder_ / "trace");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(event + ' ')) continue;
    for (const std::string& word : words(line)) {
      if (word.starts_with(key + '=')) values.push_back(word.substr(key.size() + 1));
    }
  }
  return values;
}

std::uint64_t trace::last(const std::string& event, const std::string& key) const {
  const std::vector<std::string> values = all(event, key);
  INFO(event, " ", key);
  REQUIRE_FALSE(values.empty());
  return std::stoull(values.back());
}

std::uint64_t trace::sum(const std::string& event, const std::string& key) const {
  std::uint64_t total = 0;
  for (const std::string& value : all(event, key)) total += std::stoull(value);
  return total;
}

traced_pair::traced_pair(const std::string& line, const std::string& profile,
                         const std::string& server_flags)
    : done(run_and_verify({line, server_flags, client.prefix("--profile " + profile),
                           server.prefix("--profile " + profile)})) {}

}  // namespace programs
