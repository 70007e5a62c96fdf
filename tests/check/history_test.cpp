// Which flaps count as recent, and which files verbench check will keep its readings in.

#include "check/history.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <fstream>

#include "check/made_up_host.hpp"
#include "support/process.hpp"

using namespace made_up;
using support::has;

namespace {

/// A check of 2 s that begins at `uptime_s`, with the default window of 900 s.
observation check_at(const std::string& file, double uptime_s, std::uint64_t flaps_before,
                     std::uint64_t flaps_after) {
  observation seen = healthy_host(1);
  seen.ports[0].first_reading = {uptime_s, {{"counters/link_downed", flaps_before}}};
  seen.ports[0].facts.reading = {uptime_s + 2, {{"counters/link_downed", flaps_after}}};
  find_rises(seen, file, expectations().window);
  return seen;
}

}  // namespace

TEST_SUITE_BEGIN("check_rules");

TEST_CASE("a flap between checks counts until the window has passed") {
  const support::scratch_folder folder;
  const std::string file = folder / "state";
  const observation first = check_at(file, 1000, 7, 7);
  CHECK(first_line(first) == has("OK"));
  CHECK_FALSE(first.history_s);
  const observation second = check_at(file, 1300, 9, 9);
  CHECK(first_line(second) == "BAD: mlx5_0: the link went down 2 times in the last 900 s");
  CHECK(second.history_s == 302);
  CHECK(first_line(second, "--max-flaps 2") == has("OK"));
  CHECK(first_line(check_at(file, 1900, 9, 10)) == has("3 times in the last 900 s"));
  CHECK(first_line(check_at(file, 2300, 10, 10)) == has("once in the last 900 s"));
  const observation last = check_at(file, 2900, 10, 10);
  CHECK(first_line(last) == has("OK"));
  CHECK(last.history_s == 900);
}

TEST_CASE("a flap between checks that are far apart is only noted") {
  const support::scratch_folder folder;
  check_at(folder / "state", 1000, 0, 0);
  const observation later = check_at(folder / "state", 9000, 4, 4);
  CHECK(first_line(later) == has("OK"));
  CHECK(details(result_for(later)) == has("link_downed rose by 4 between two checks"));
  CHECK_FALSE(later.history_s);
}

TEST_CASE("a counter's reset or a reboot clears its past") {
  const support::scratch_folder folder;
  const std::string file = folder / "state";
  CHECK(first_line(check_at(file, 1000, 5, 6)) == has("once during the check"));
  CHECK(first_line(check_at(file, 1100, 0, 0)) == has("OK"));

  std::string text = support::contents_of(file);
  const std::string key = R"("boot_id":")";
  text.insert(text.find(key) + key.size(), "earlier");
  std::ofstream(file) << text;
  CHECK(first_line(check_at(file, 1200, 3, 3)) == has("OK"));
}

TEST_CASE("checks that overlap count a flap once, whichever ends first") {
  const support::scratch_folder folder;
  const std::string file = folder / "state";
  CHECK(first_line(check_at(file, 1001, 0, 1)) == has("once"));
  CHECK(first_line(check_at(file, 1000, 0, 0)) == has("OK"));
  CHECK(first_line(check_at(file, 1000.5, 0, 1)) == has("once"));
  CHECK(first_line(check_at(file, 1100, 1, 1)) == has("once in the last 900 s"));
}

TEST_CASE("a state file that is not safely this check's own is left alone") {
  namespace fs = std::filesystem;
  const support::scratch_folder folder;
  const auto problem_with = [&](const std::string& name) {
    const observation seen = check_at(folder / name, 1000, 0, 1);
    CHECK(first_line(seen) == has("once during the check"));
    return seen.history_problem.value_or(verbench::tools::warning{}).problem;
  };
  std::ofstream(folder / "notes") << "mine";
  fs::permissions(folder / "notes", fs::perms::owner_all);
  CHECK(problem_with("notes") == has("holds something else"));
  CHECK(support::contents_of(folder / "notes") == "mine");

  fs::create_symlink(folder / "absent", folder / "link");
  CHECK(problem_with("link") == has("symbolic link"));
  CHECK_FALSE(fs::exists(folder / "absent"));

  CHECK(problem_with("state").empty());
  const verbench::detail::descriptor held(::open((folder / "state").c_str(), O_RDONLY | O_CLOEXEC));
  REQUIRE(::flock(held.get(), LOCK_EX) == 0);
  CHECK(problem_with("state") == has("keeps it locked"));
  fs::permissions(folder / "state", fs::perms::others_write, fs::perm_options::add);
  CHECK(problem_with("state") == has("only this user can write"));
}

TEST_SUITE_END();
