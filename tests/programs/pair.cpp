#include "pair.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <fstream>

#include <verbench/exchange/tcp.hpp>
#include <verbench/variant/matrix.hpp>

namespace programs {
namespace {

struct by_hand {};
struct by_rdma_cm {
  static constexpr bool connects_queue_pairs = true;
};

bool softnic_has(verbench::connection_kind type) {
  return type != verbench::connection_kind::dc && type != verbench::connection_kind::srd;
}

std::string line_for(verbench::variant_id id) {
  using verbench::verb_kind;
  std::string family = is_atomic(id.verb) ? "atomic" : "read";
  if (!is_read_or_atomic(id.verb)) family = is_send(id.verb) ? "send" : "write";
  std::string line = "ib_" + family;
  line += id.test == verbench::test_kind::latency ? "_lat -c " : "_bw -c ";
  line += name(id.connection);
  if (id.verb == verb_kind::compare_swap) line += " -A CMP_AND_SWAP";
  if (has_immediate(id.verb)) line += " --" + family + "_with_imm";
  return id.rdma_cm ? line + " -R" : line;
}

void verify_traffic(const json& report, const json& row, const json& flow) {
  const json& options = report.at("options");
  const json& variant = report.at("variant");
  const auto sent = flow.at("sent").get<std::uint64_t>();
  const bool timed = options.at("duration_s") != 0;
  CHECK(sent > 0);
  CHECK(flow.at("warmup") > 0);
  if (!timed)
    CHECK(sent == options.at("iterations").get<std::uint64_t>() *
                      options.at("queue_pairs").get<std::uint64_t>());

  const bool reliable = variant.at("connection") != "UC" && variant.at("connection") != "UD" &&
                        variant.at("connection") != "RawEth";
  if (variant.at("verb") == "write" && variant.at("test") == "bandwidth" && !reliable &&
      options.at("data_validation") == false) {
    CHECK(flow.at("delivered").is_null());
    CHECK(flow.at("lost").is_null());
  } else {
    CHECK(flow.at("delivered").get<std::uint64_t>() + flow.at("lost").get<std::uint64_t>() == sent);
    const bool receives_suffice =
        !timed && options.at("iterations") <= 512 && options.at("queue_pairs") <= 16;
    if (reliable || receives_suffice) CHECK(flow.at("lost") == 0);
  }

  if (variant.at("verb") == "fetch_add" || variant.at("verb") == "compare_swap") {
    CHECK(flow.at("atomic_counter") == sent + flow.at("warmup").get<std::uint64_t>());
  } else {
    CHECK(flow.at("intact_bytes") == row.at("size_bytes"));
  }
}

void verify_figures(const json& row) {
  if (const json& time = row.at("latency"); !time.is_null()) {
    CHECK(time.at("samples") == row.at("iterations"));
    CHECK(time.at("min_us") > 0);
    CHECK(time.at("min_us") <= time.at("median_us"));
    CHECK(time.at("median_us") <= time.at("p99_us"));
    CHECK(time.at("p99_us") <= time.at("p99_9_us"));
    CHECK(time.at("p99_9_us") <= time.at("max_us"));
  }
  if (const json& rate = row.at("bandwidth"); !rate.is_null()) {
    CHECK(rate.at("bytes_per_s") > 0);
    CHECK(rate.at("peak_bytes_per_s") >= rate.at("bytes_per_s"));
  }
}

void verify_side(const side& end) {
  INFO(end.err);
  REQUIRE(end.exit_code == 0);
  CHECK_FALSE(contains(end.err, "softnic: rule"));
  CHECK_FALSE(sounds_like_trouble(end.out + end.err));
  CHECK(end.report.at("status") == "ok");
  REQUIRE(end.rows().size() == end.option("sizes_bytes").size());
  for (const json& row : end.rows()) {
    verify_figures(row);
    if (end.option("reversed") == false) verify_traffic(end.report, row, row.at("from_client"));
    if (!row.at("from_server").is_null()) verify_traffic(end.report, row, row.at("from_server"));
  }
}

}  // namespace

command ours(const std::string& line) {
  command split = words(line);
  std::string folder = split.front().starts_with("run_perftest_") ? "launchers" : "bench";
  if (split.front() == "verbench") folder = "verbench";
  split.front() = std::string(TOOLS_DIR) + '/' + folder + '/' + split.front();
  return split;
}

command soft(const std::string& flags) { return ours("verbench soft " + flags + " --"); }

json read_json(const std::string& path) {
  std::ifstream file(path);
  return file ? json::parse(file) : json();
}

bool thorough() { return std::getenv("VERBENCH_THOROUGH") != nullptr; }

bool sounds_like_trouble(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return contains(text, "error") || contains(text, "fail");
}

side loopback(const std::string& line, const command& prefix) {
  const scratch_folder folder;
  side done{run(prefix + ours(line) + command{"--loopback", "--json", folder / "run.json"}), {}};
  done.report = read_json(folder / "run.json");
  INFO(line, ": ", done.err);
  // Whether the embedded device carries a --load depends on how busy this machine is.
  const bool fell_behind = done.exit_code == 3 && contains(done.err, "was not carried");
  REQUIRE((done.exit_code == 0 || fell_behind));
  CHECK_FALSE(contains(done.err, "softnic: rule"));
  return done;
}

void check_refused(const std::string& line, const std::string& names, const std::string& suggests,
                   int exit_code, const command& prefix) {
  const finished done = run(prefix + ours(line));
  INFO(line);
  CHECK(done.exit_code == exit_code);
  CHECK(done.out.empty());
  CHECK(lines(done.err).size() == 1);
  CHECK(done.err == has(names));
  CHECK(done.err == has(suggests));
  CHECK_FALSE(contains(done.err, "`"));  // A field of the library that has no flag.
}

std::string free_port() {
  // Below the ports that the kernel deals to outgoing connections, which could take this one first.
  constexpr int first = 20000;
  constexpr int count = 10000;
  static std::atomic<int> next = ::getpid() % 100 * 100;
  for (int tries = 0; tries < count; ++tries) {
    try {
      const auto port = static_cast<std::uint16_t>(first + (next++ % count));
      return std::to_string(verbench::exchange::tcp::listener(port).port());
    } catch (const verbench::error&) {
      continue;
    }
  }
  throw std::runtime_error("no port is free");
}

running_pair::running_pair(plan what)
    : plan_(std::move(what)),
      server(plan_.server_prefix +
             ours(words(plan_.client).front() + " -p 0 " + plan_.server_flags) +
             command{"--json", folder_ / "server.json"}) {
  server.await_output("Waiting for client");
  // Through ssh, stderr can lag behind stdout.
  REQUIRE(eventually([&] { return server.err().ends_with('\n'); }));
  port_ = words(server.err()).back();
}

void running_pair::start_client() {
  client.emplace(plan_.client_prefix + ours(plan_.client) +
                 command{"-p", port_, "--json", folder_ / "client.json", plan_.host});
}

both_sides running_pair::finish(std::chrono::milliseconds limit) {
  if (!client) start_client();
  both_sides done;
  static_cast<finished&>(done.client) = client.value().wait(limit);
  static_cast<finished&>(done.server) =
      server.wait(std::min<std::chrono::milliseconds>(limit, 15s));
  done.client.report = read_json(folder_ / "client.json");
  done.server.report = read_json(folder_ / "server.json");
  return done;
}

both_sides run_pair(const plan& what) { return running_pair(what).finish(); }

both_sides run_and_verify(const plan& what) {
  std::string prefix;
  for (const std::string& word : what.client_prefix) prefix += word + ' ';
  INFO(prefix, what.client, " ", what.host, ", server flags: ", what.server_flags);
  both_sides done = run_pair(what);
  verify_side(done.client);
  verify_side(done.server);
  for (std::size_t i = 0; i < done.client.rows().size(); ++i) {
    CHECK(done.client.rows()[i].at("from_client") == done.server.rows()[i].at("from_client"));
    CHECK(done.client.rows()[i].at("from_server") == done.server.rows()[i].at("from_server"));
  }
  const side& leader = done.client.option("reversed") == true ? done.server : done.client;
  CHECK(table_rows(leader.out).size() == leader.rows().size());
  return done;
}

std::vector<std::string> matrix_lines(bool rdma_cm) {
  std::vector<std::string> found;
  verbench::for_each_variant<by_hand, by_rdma_cm>([&](auto variant) {
    if (variant.id.rdma_cm == rdma_cm && softnic_has(variant.id.connection))
      found.push_back(line_for(variant.id));
  });
  return found;
}

std::vector<std::string> matrix_lines(verbench::connection_kind type) {
  std::vector<std::string> found;
  verbench::for_each_variant<by_hand>([&](auto variant) {
    if (variant.id.connection == type) found.push_back(line_for(variant.id));
  });
  return found;
}

std::vector<std::vector<std::string>> table_rows(const std::string& out) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line : lines(out)) {
    if (line.size() > 1 && line[0] == ' ' && line[1] >= '0' && line[1] <= '9')
      rows.push_back(words(line));
  }
  return rows;
}

}  // namespace programs
