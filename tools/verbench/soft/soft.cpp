// verbench soft: runs a command with the embedded device in place of the host's.

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>

#include "common/command_line.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "softnic/model/parse_setup.hpp"
#include "subcommands.hpp"

namespace verbench::tools {
namespace {

std::string help(std::span<const flag> table) {
  std::string text =
      "Usage: verbench soft [FLAGS] -- COMMAND [ARGUMENTS]\n\n"
      "Runs COMMAND with the embedded software device (soft0) as its only RDMA "
      "device.\n\nFlags:\n" +
      describe(table);
  text += "\nProfiles, which imitate a NIC's limits and never its real speed:\n";
  for (const softnic::profile& nic : softnic::profiles)
    text += fmt::format("  {:<31}{}\n", nic.name, nic.summary);
  text += "\nFaults:\n";
  for (const softnic::fault_kind& fault : softnic::fault_kinds) {
    text +=
        fmt::format("  {:<31}{}\n", fmt::format("{}={}", fault.name, fault.argument), fault.effect);
  }
  return text;
}

/// Passes an output file to the device. It is opened here first, because the device cannot report a
/// bad path.
void pass_file(const flag_value& given, const char* variable, int open_flags) {
  const std::string path(given.value);
  const detail::descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | open_flags, 0666));
  if (!file) {
    const std::string reason = detail::describe_errno(errno);
    throw_usage(fmt::format("{}: cannot write '{}': {}", given.flag, path, reason));
  }
  ::setenv(variable, std::filesystem::absolute(path).c_str(), 1);
}

}  // namespace

int soft(std::span<char*> argv) {
  std::string setup;
  const auto add = [&](const flag_value& given, const std::string& word) {
    try {
      softnic::setup checked;
      if (given.flag == "--fault")
        softnic::named(softnic::fault_kinds, word.substr(0, word.find('=')), "fault");
      softnic::apply(checked, word);
    } catch (const std::invalid_argument& problem) {
      throw_usage(given.flag + ": " + problem.what());
    }
    setup += word + ' ';
  };
  bool wants_help = false;
  const std::vector<flag> table{
      {0, "profile", "NAME",
       "Imitate the features and limits of a NIC; the profiles are listed below",
       [&](const flag_value& given) { add(given, fmt::format("profile={}", given.value)); }},
      {0, "gpus", "N",
       "Give COMMAND N stand-in GPUs, for CUDA and ROCm, whose memory crashes a CPU that touches "
       "it",
       [&](const flag_value& given) { add(given, fmt::format("gpus={}", given.value)); }},
      {0, "cluster", "RANKS,HOSTS",
       "With a rails8 profile, put RANKS MPI ranks on each made-up host, from gpu001 on, and HOSTS "
       "hosts under each leaf switch",
       [&](const flag_value& given) { add(given, fmt::format("cluster={}", given.value)); }},
      {0, "seed", "N", "Randomly delay and reorder work, as hardware may, with random seed N",
       [&](const flag_value& given) { add(given, fmt::format("seed={}", given.value)); }},
      {0, "fault", "NAME=N",
       "Inject one of the faults listed below, as in --fault loss=2; repeatable",
       [&](const flag_value& given) { add(given, std::string(given.value)); }},
      {0, "sysfs", "FILE=TEXT",
       "Add a sysfs file, by its absolute path or its path in the device's folder, as in --sysfs "
       "device/numa_node=1",
       [&](const flag_value& given) { add(given, fmt::format("sysfs={}", given.value)); }},
      {0, "trace", "FILE",
       "Append a log of COMMAND's verbs and GPU calls to FILE, with totals for the data path",
       [](const flag_value& given) { pass_file(given, softnic::trace_variable, O_APPEND); }},
      {0, "wr-trace", "FILE",
       "Like --trace, with a line for each posted WR too; this slows COMMAND down a lot",
       [](const flag_value& given) {
         pass_file(given, softnic::trace_variable, O_APPEND);
         ::setenv(softnic::trace_wrs_variable, "1", 1);
       }},
      {0, "capture", "FILE", "Write the raw Ethernet frames that COMMAND sends to FILE, as pcap",
       [](const flag_value& given) { pass_file(given, softnic::capture_variable, O_TRUNC); }},
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  const std::size_t command_words = parse(argv, table, operands::end_the_flags).size();
  if (wants_help) {
    print(help(table));
    return 0;
  }
  if (command_words == 0)
    throw_usage("soft needs a command to run", "use: verbench soft -- COMMAND");
  try {
    if (softnic::parse_setup(setup).gpus != 0) use_stand_in_gpus();
  } catch (const std::invalid_argument& problem) {
    const std::string why = problem.what();
    throw_usage(why.starts_with("--") ? why : "--fault: " + why);
  }
  ::setenv(softnic::setup_variable, setup.c_str(), 1);
  const std::span<char*> command = argv.last(command_words);
  exec_on_embedded_device(command.front(), command.data());
}

}  // namespace verbench::tools
