#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/text/memory_notice.hpp"
#include "results/text/perftest.hpp"

namespace verbench::tools::results {
namespace {

constexpr auto verb_titles = std::to_array<std::pair<std::string_view, verb_kind>>({
    {"Send", verb_kind::send},
    {"Send_imm", verb_kind::send_imm},
    {"RDMA_Write", verb_kind::write},
    {"RDMA_Write_imm", verb_kind::write_imm},
    {"RDMA_Read", verb_kind::read},
    {"Atomic", verb_kind::fetch_add},
});

/// The banner's labels, and the keys of the JSON's `options` that mean the same.
constexpr auto option_labels = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Dual-port", "dual_port"},
    {"Number of qps", "queue_pairs"},
    {"Using SRQ", "shared_receives"},
    {"PCIe relax order", "relaxed_ordering"},
    {"TX depth", "tx_depth"},
    {"RX depth", "rx_depth"},
    {"Post List", "post_list"},
    {"Recv Post List", "receive_list"},
    {"CQ Moderation", "signal_interval"},
    {"Mtu", "mtu_bytes"},
    {"Max inline data", "inline_bytes"},
    {"Outstand reads", "outstanding_reads"},
    {"rdma_cm QPs", "rdma_cm_queue_pairs"},
    {"TOS", "type_of_service"},
});

constexpr auto verb_programs = std::to_array<std::pair<std::string_view, verb_kind>>({
    {"ib_send_", verb_kind::send},
    {"ib_write_", verb_kind::write},
    {"ib_read_", verb_kind::read},
    {"ib_atomic_", verb_kind::fetch_add},
});

/// The starts of lines that only a run with GPU memory prints.
constexpr auto memory_lines = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"initializing CUDA", "cuda"},
    {"cuMemAlloc", "cuda"},
    {"Picking device No.", "cuda"},
    {"Using ROCm Device", "rocm"},
    {"Use ROCm memory : ON", "rocm"},
});

std::optional<verb_kind> verb_of_program(std::string_view path) {
  const std::string_view program = path.substr(path.rfind('/') + 1);
  if (!program.ends_with("_bw") && !program.ends_with("_lat")) return std::nullopt;
  return lookup(verb_programs, program.substr(0, program.rfind('_') + 1));
}

/// The title of both raw_ethernet_burst_lat and raw_ethernet_fs_rate.
bool is_bare_title(words line) {
  return line.size() == 2 && line[0] == "Send" && line[1] == "Test";
}

bool is_program(std::string_view word) { return verb_of_program(word).has_value(); }

bool ends_command(std::string_view word) {
  return word.find_first_of("|&;<>") != std::string_view::npos;
}

std::string_view as_in_json(std::string_view value) {
  if (value == "ON") return "true";
  if (value == "OFF" || value == "Unsupported") return "false";
  return value.substr(0, value.find_first_of("[B"));
}

/// A GID is printed as 16 bytes in decimal, and most hold an IPv4 address.
std::string short_gid(std::string_view gid) {
  constexpr std::string_view before_ipv4 = "00:00:00:00:00:00:00:00:00:00:255:255:";
  if (!gid.starts_with(before_ipv4)) return fmt::format("GID {}", gid);
  std::string address(gid.substr(before_ipv4.size() - 1));
  for (std::size_t at = 0; (at = address.find(':', at)) != std::string::npos;)
    address.replace(at, address.compare(at, 2, ":0") == 0 ? 2 : 1, ".");
  return address.substr(1);
}

}  // namespace

bool perftest_run::is_title(words line) {
  if (is_bare_title(line)) return true;
  return line.back() == "Test" && lookup(verb_titles, line.front()) &&
         (has_word(line, "Latency") || has_word(line, "BW"));
}

bool perftest_run::is_command(words line) { return std::ranges::any_of(line, is_program); }

void perftest_run::read_title(const text_line& line) {
  title = line.text;
  logged.line = line.number;
  mode_ = is_bare_title(line.words) ? test_mode::bursts : test_mode::plain;
  kind_ = has_word(line.words, "BW") ? test_kind::bandwidth : test_kind::latency;
  verb_ = has_word(line.words, "CMP_AND_SWAP") ? verb_kind::compare_swap
                                               : lookup(verb_titles, line.words.front());
  const auto said = [&](std::string_view word) {
    return has_word(line.words, word) ? "true" : "false";
  };
  logged.test = {};
  // The banner mentions the last three only where they are in use.
  logged.test.options = {{"bidirectional", said("Bidirectional")},
                         {"multicast", said("Multicast")},
                         {"forwarding", said("forwarding")},
                         {"events", "false"},
                         {"post_list", "1"},
                         {"receive_list", "1"}};
}

void perftest_run::read_command(words line) {
  logged.test = {};
  verb_.reset();
  memory = "host";
  peer_memory.clear();
  memory_of_side.clear();
  // With several programs on one line, it is unknown which one printed the output.
  if (std::ranges::count_if(line, is_program) != 1) return;
  const auto program = std::ranges::find_if(line, is_program);
  const words command(program, std::find_if(program, line.end(), ends_command));
  if (command.empty()) return;
  verb_ = verb_of_program(command.front());
  kind_ = command.front().ends_with("_lat") ? test_kind::latency : test_kind::bandwidth;
  logged.test.connection = "RC";
  set_fact(logged.test.options, "command", fmt::to_string(fmt::join(command, " ")));
  for (std::size_t at = 1; at < command.size(); ++at) {
    const std::string_view word = command[at];
    const std::size_t length = word.starts_with("--") ? word.find('=') : 2;
    if (length >= word.size()) {
      read_flag(word, at + 1 < command.size() ? command[at + 1] : "");
    } else {
      read_flag(word.substr(0, length), word.substr(length + (word[length] == '=' ? 1 : 0)));
    }
  }
}

/// Only the flags that are part of a test's name.
void perftest_run::read_flag(std::string_view flag, std::string_view value) {
  saved_test& test = logged.test;
  if (flag == "-c" || flag == "--connection") test.connection = value;
  if (flag == "-d" || flag == "--ib-dev") set_fact(test.local, "device", value);
  if (flag == "-b" || flag == "--bidirectional") set_fact(test.options, "bidirectional", "true");
  if (flag == "-g" || flag == "--mcg") set_fact(test.options, "multicast", "true");
  if (flag == "--write_with_imm" && verb_ == verb_kind::write) verb_ = verb_kind::write_imm;
  if (value == "CMP_AND_SWAP" && verb_ == verb_kind::fetch_add) verb_ = verb_kind::compare_swap;
  if (flag.starts_with("--use_cuda")) memory = "cuda";
  if (flag.starts_with("--use_rocm")) memory = "rocm";
  if (flag == "--peer_memory") peer_memory = value.substr(0, value.find(':'));
}

void perftest_run::read_memory(const text_line& line) {
  for (const auto& [start, kind] : memory_lines) {
    if (line.text.starts_with(start)) memory = kind;
  }
  if (line.text.starts_with("allocated GPU buffer") && memory == "host") memory = "cuda";
  if (line.text.starts_with("Picking device No.")) set_fact(logged.link, "gpu", line.words.back());

  const std::optional<memory_notice> notice = read_memory_notice(line.text);
  if (!notice) return;
  const std::string kind = kind_with_allocation(verbench::name(notice->kind), notice->allocation);
  if (notice->side) {
    peer_memory = memory_of_side[*notice->side] = kind;
  } else {
    memory = kind;
    if (!notice->gpu.empty()) set_fact(logged.link, "gpu", notice->gpu);
  }
}

/// A banner line has one or two "label : value" pairs. Only the label can have several words.
void perftest_run::read_banner(const text_line& line) {
  read_address(line);
  if (line.text.starts_with("Test with events.")) set_fact(logged.test.options, "events", "true");
  std::size_t start = 0;
  for (std::size_t at = 0; at + 1 < line.words.size(); ++at) {
    if (at < start || !line.words[at].ends_with(':')) continue;
    std::string label = fmt::to_string(fmt::join(line.words.subspan(start, at + 1 - start), " "));
    label.erase(label.find_last_not_of(" :") + 1);
    read_setting(label, line.words[at + 1]);
    start = at + 2;
  }
}

/// As in "local address: LID 0x01 QPN 0x0011 PSN 0x5c1a2b", which a line with the GID may follow.
void perftest_run::read_address(const text_line& line) {
  const std::string_view end = std::exchange(gid_key_, {});
  if (!end.empty() && line.words.size() == 2 && line.words.front() == "GID:")
    set_fact(logged.link, end, short_gid(line.words.back()));

  const bool is_local = line.text.starts_with("local address: LID ");
  if (line.words.size() < 8 || !(is_local || line.text.starts_with("remote address: LID "))) return;
  std::string& queue = is_local ? local_qp : remote_qp;
  if (!queue.empty()) return;
  queue = fmt::format("{} {}", line.words[5], line.words[7]);
  const std::string_view key = is_local ? "from" : "to";
  set_fact(logged.link, key, fmt::format("LID {}", line.words[3]));
  // RoCE has no LIDs.
  if (line.words[3] == "0000") gid_key_ = key;
}

void perftest_run::read_setting(std::string_view label, std::string_view value) {
  saved_test& test = logged.test;
  if (const auto key = lookup(option_labels, label))
    set_fact(test.options, *key, as_in_json(value));
  if (label == "Connection type") test.connection = value;
  if (label == "ibv_wr* API")
    set_fact(test.options, "posting", value == "ON" ? "ibv_wr" : "ibv_post_send");
  if (label == "Direct posting") set_fact(test.options, "posting", "direct");
  if (label == "Device") set_fact(test.local, "device", value);
  if (label == "GID index") set_fact(test.local, "gid_index", value);
  if (label == "Transport type" && value == "IW") set_fact(test.local, "network", "iWARP");
  if (label == "Link type" && value_of(test.local, "network").empty())
    set_fact(test.local, "network", value == "Ethernet" ? "RoCE" : "InfiniBand");
}

void perftest_run::begin_untitled(const text_line& heading, test_kind kind) {
  // The last command line does not belong to this table.
  if (verb_ && kind != kind_) *this = {};
  kind_ = kind;
  logged.line = heading.number;
}

void perftest_run::note_flow_rules() {
  mode_ = test_mode::flow_rules;
  verb_ = verb_kind::send;
  logged.test.connection = verbench::name(connection_kind::raw);
}

void perftest_run::name() {
  if (verb_) return name_test(logged.test, kind_, *verb_, mode_);
  logged.test.name = logged.test.variant = untitled_name(kind_);
}

bool perftest_run::is_requester() const {
  // Only the banner of a one-way bandwidth test shows the effect of --reversed.
  const bool banner_tells = !title.empty() && kind_ == test_kind::bandwidth && !is_bidirectional();
  return banner_tells ? posts_requests() : !waited_for_client;
}

void perftest_run::add_memory() {
  saved_test& test = logged.test;
  // Both sides' notices are there if they shared a terminal. The run is then the client's.
  if (memory_of_side.size() == 2) {
    memory = memory_of_side.at(role::client);
    peer_memory = memory_of_side.at(role::server);
  }
  const verb_kind verb = verb_.value_or(verb_kind::write);
  test.memory = is_requester() ? test_memory::of(verb, {memory}, {peer_memory})
                               : test_memory::of(verb, {peer_memory}, {memory});
  test.name = test.memory.labelled(test.name);
}

bool perftest_run::server_has_own_figures() const {
  if (!verb_ || is_read_or_atomic(*verb_) || is_burst_test()) return false;
  return kind_ == test_kind::latency || *verb_ != verb_kind::write;
}

bool perftest_run::is_passive() const {
  if (is_burst_test()) return !has_rows() && logged.ended && logged.failure == failure_level::none;
  return !title.empty() && kind_ == test_kind::latency && is_read_or_atomic(*verb_) &&
         !posts_requests();
}

}  // namespace verbench::tools::results
