#pragma once
// verbench serve and verbench suite, as their tests run them.

#include <string>

#include "programs/pair.hpp"

namespace programs {

/// verbench serve on a free port.
class lasting_server {
 public:
  explicit lasting_server(const std::string& flags = "--bind 127.0.0.1", command prefix = soft(),
                          std::string host = "127.0.0.1");

  /// One of our programs, with what it takes to reach this server.
  [[nodiscard]] command client(const std::string& line) const;
  [[nodiscard]] const std::string& port() const { return port_; }

  process running;

 private:
  command prefix_;
  std::string host_;
  std::string port_;
};

/// A suite file of that text, in a folder of its own.
struct suite_on_disk {
  explicit suite_on_disk(const std::string& text);

  [[nodiscard]] command line(const std::string& flags = "--loopback") const;
  /// With --json, which is then `report`.
  [[nodiscard]] side run(const std::string& flags = "--loopback",
                         const command& prefix = soft()) const;

  scratch_folder folder;
  std::string path = folder / "mine.toml";
};

void write_file(const std::string& path, const std::string& text);

/// What an XPath query finds in an XML file.
std::string xpath(const std::string& file, const std::string& query);

}  // namespace programs
