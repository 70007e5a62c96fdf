#pragma once
// A suite whose server is this host too, reached through a stand-in for ssh.

#include <filesystem>
#include <fstream>
#include <sstream>

#include "suite/lasting.hpp"

namespace programs {

/// Its commands can use the script `note`, which adds its arguments and its host to `notes()`, and
/// the variables {dir}, a folder of its own, and {word}.
struct two_ended_suite : suite_on_disk {
  explicit two_ended_suite(const std::string& text) : suite_on_disk("") {
    write_file(path, text + "\n[variables]\ndir = '" + (folder / "") +
                         "'\nword = ''\n[scripts]\nnote = '''" +
                         R"(echo "$* on ${HOST_ROLE:-client}" >>)" + (folder / "notes") + "'''\n");
    // Like ssh, it joins its words for a shell, whose start-up files may print something.
    write_file(folder / "rsh",
               "#!/bin/sh\nshift\nprintf Welcome\nHOST_ROLE=server exec sh -c \"$*\"\n");
    std::filesystem::permissions(folder / "rsh", std::filesystem::perms::owner_all);
  }

  [[nodiscard]] std::string to_server(const std::string& flags = "") const {
    return "127.0.0.1 --remote-shell " + (folder / "rsh") + ' ' + flags;
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::ostringstream text;
    text << std::ifstream(folder / "notes").rdbuf();
    return lines(text.str());
  }

  /// Waits for a command to write its process id to {dir}/NAME.
  [[nodiscard]] std::string process_id(const std::string& name) const {
    std::string id;
    REQUIRE(eventually([&] { return static_cast<bool>(std::ifstream(folder / name) >> id); }));
    return id;
  }
};

/// Such as "PASS login" and "SKIP write: it needs ...", for each row.
inline std::vector<std::string> verdicts_of(const json& result) {
  std::vector<std::string> found;
  for (const json& row : result.at("rows")) {
    const json& reason = row["reason"];
    found.push_back(row["result"].get<std::string>() + ' ' + row["name"].get<std::string>() +
                    (reason.is_null() ? "" : ": " + reason.get<std::string>()));
  }
  return found;
}

using texts = std::vector<std::string>;

}  // namespace programs
