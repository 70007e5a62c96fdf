#include "launchers/group_activity.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace verbench::tools {
namespace {

namespace fs = std::filesystem;

/// A process may end at any time, so an error just ends the list.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code gone;
  for (fs::directory_iterator at(folder, gone), end; !gone && at != end; at.increment(gone))
    found.push_back(at->path());
  return found;
}

std::vector<std::string> fields_of(const std::string& line) {
  std::istringstream text(line);
  return {std::istream_iterator<std::string>(text), {}};
}

/// The fields of proc(5)'s stat file that follow the command's name, which may hold any character.
std::vector<std::string> stat_fields_of(const fs::path& process) {
  std::string line;
  std::getline(std::ifstream(process / "stat"), line, '\0');
  return fields_of(line.substr(line.rfind(')') + 1));
}

/// Reads the tables of the process's own network namespace, which `ip netns exec` may have changed.
void add_sockets(const fs::path& process, group_activity& into) {
  std::set<std::string> open_files;
  for (const fs::path& descriptor : entries_of(process / "fd")) {
    std::error_code closed;
    open_files.insert(fs::read_symlink(descriptor, closed));
  }
  constexpr std::size_t state = 3;
  constexpr std::size_t inode = 9;
  for (const char* const name : {"net/tcp", "net/tcp6"}) {
    std::ifstream table(process / name);
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string> socket = fields_of(line);
      if (socket.size() <= inode || !open_files.contains("socket:[" + socket[inode] + ']'))
        continue;
      if (socket[state] == "0A") into.listens = true;
      if (socket[state] == "01") into.is_connected = true;
    }
  }
}

struct process_entry {
  pid_t parent;
  pid_t group;
  bool is_asleep;
  std::uint64_t cpu_ticks;
};

std::map<pid_t, process_entry> all_processes() {
  constexpr std::size_t state = 0;
  constexpr std::size_t parent = 1;
  constexpr std::size_t group = 2;
  constexpr std::size_t user_ticks = 11;
  constexpr std::size_t system_ticks = 12;
  std::map<pid_t, process_entry> found;
  for (const fs::path& process : entries_of("/proc")) {
    const std::string id = process.filename();
    if (id.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::vector<std::string> stat = stat_fields_of(process);
    if (stat.size() <= system_ticks) continue;
    found[std::stoi(id)] = {std::stoi(stat[parent]), std::stoi(stat[group]),
                            stat[state] != "R" && stat[state] != "D",
                            std::stoull(stat[user_ticks]) + std::stoull(stat[system_ticks])};
  }
  return found;
}

/// Whether the process or an ancestor is in the group.
bool descends_from(const std::map<pid_t, process_entry>& processes, pid_t id, pid_t group) {
  // The list is no snapshot, so a reused ID could make the parents form a cycle.
  for (std::size_t steps = 0; steps < processes.size() && processes.contains(id); ++steps) {
    if (processes.at(id).group == group) return true;
    id = processes.at(id).parent;
  }
  return false;
}

}  // namespace

group_activity activity_of_group(pid_t leader) {
  const std::map<pid_t, process_entry> processes = all_processes();
  group_activity found;
  for (const auto& [id, process] : processes) {
    if (!descends_from(processes, id, leader)) continue;
    if (!process.is_asleep) found.is_asleep = false;
    if (process.group != leader) found.outside_group.push_back(id);
    found.cpu_ticks += process.cpu_ticks;
    add_sockets(fs::path("/proc") / std::to_string(id), found);
  }
  return found;
}

}  // namespace verbench::tools
