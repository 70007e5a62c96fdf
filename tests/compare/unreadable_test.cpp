// Files that are no results, and results that are not in files.

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>

#include <doctest/doctest.h>

#include <verbench/os/wait.hpp>

#include "common/whole_file.hpp"
#include "compare/samples.hpp"
#include "support/process.hpp"

using namespace verbench::tools::results;
using namespace samples;
using support::has;

TEST_CASE("foreign text is refused with its cause") {
  using namespace std::string_view_literals;
  CHECK(refusal_to_read(" \r\n") == "cannot read 'given': it is empty");
  CHECK(refusal_to_read("\xFF\xFE{\0}\0"sv) == has("UTF-16; save it as UTF-8"));
  CHECK(refusal_to_read("hello\n") == has("neither a result in JSON nor perftest's"));
  CHECK(refusal_to_read(R"({"name": "x"})") == has("JSON, but not a result"));
  CHECK(refusal_to_read(R"({"schema": 2, "rows": 1})") == has("its schema is 2"));
  CHECK(refusal_to_read(R"({"schema": 1, "ports": []})") == has("verbench info"));
  CHECK(refusal_to_read("{\ntest_info: {\ntest: Send_BW_Test,\n") == has("--out_json"));
  CHECK(refusal_to_read("{\"schema\": 1,\n oops}") == has("not valid JSON: parse error at line 2"));
  CHECK(refusal_to_read(R"({"schema": 1e999})") == has("not valid JSON"));
}

TEST_CASE("nesting and keys have limits, which text in strings does not count towards") {
  const std::string run = text_of("send_lat-0.1.0.json");
  const auto with_member = [&](const std::string& value) {
    return R"({"later":)" + value + ',' + run.substr(1);
  };
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK(parsed(with_member(nested(31))).tests.size() == 1);
  CHECK(refusal_to_read(with_member(nested(32))) == has("limit of 32 levels"));
  CHECK(parsed(with_member(R"("\")" + nested(99) + '"')).tests.size() == 1);

  std::string keys = R"({"k":0)";
  for (int i = 0; i < 1024; ++i) keys += R"(,"k":0)";
  CHECK(refusal_to_read(with_member(keys + '}')) == has("limit of 1024 keys"));
}

TEST_CASE("a path that holds no result is refused without a wait") {
  const support::scratch_folder folder;
  const auto refusal_at = [](const std::string& path) {
    return refusal_of([&] { read_file(path); });
  };
  CHECK(refusal_at(folder / "absent") == has("absent': No such file"));
  CHECK(refusal_at(folder / "") == has("it is a folder"));
  CHECK(refusal_at("/dev/zero") == has("'/dev/zero': it is a device"));
  REQUIRE(::mkfifo((folder / "fifo").c_str(), 0600) == 0);
  CHECK(refusal_at(folder / "fifo") == has("it is empty"));
  std::ofstream(folder / "huge") << '{';
  std::filesystem::resize_file(folder / "huge", (256U << 20U) + 1);
  CHECK(refusal_at(folder / "huge") == has("limit of 256 MiB"));
}

TEST_CASE("a pipe is read, as a shell's <(...) gives one") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const verbench::detail::descriptor from(ends[0]);
  {
    const verbench::detail::descriptor to(ends[1]);
    const std::string text = text_of("perftest-server.txt");
    REQUIRE(::write(to.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size()));
  }
  CHECK(read_file("/dev/fd/" + std::to_string(from.get())).tests.at(0).name == "ib_write_bw RC");
}

TEST_CASE("a pipe that stays open and silent is given up") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const verbench::detail::descriptor from(ends[0]);
  const verbench::detail::descriptor to(ends[1]);
  CHECK(refusal_of([&] {
          verbench::tools::read_start_of("/dev/fd/" + std::to_string(from.get()), "it", 10,
                                         std::chrono::milliseconds(20));
        }) == "it cannot be read: nothing came for 0.02 s");
}
