// main() for the doctest programs. It prints one line of TAP on stdout for each test case, which
// Meson and tests/run count. doctest's own report goes to stderr.

#define DOCTEST_CONFIG_IMPLEMENT
#include <array>
#include <iostream>
#include <set>
#include <span>
#include <sstream>

#include <doctest/doctest.h>

namespace {

/// The test cases that match the command line's filters, including those marked as skipped.
std::set<const doctest::TestCaseData*> selected_cases;

class tap_listener : public doctest::IReporter {
 public:
  explicit tap_listener(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& test) override { name_ = test.m_name; }
  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    // A test that asserts nothing has not passed.
    const bool passed = stats.testCaseSuccess && stats.numAssertsCurrentTest > 0;
    std::cout << (passed ? "ok " : "not ok ") << ++count_ << ' ' << name_ << '\n' << std::flush;
  }
  /// doctest also calls this for each case that a filter leaves out.
  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (!test.m_skip || !selected_cases.contains(&test)) return;
    std::cout << "ok " << ++count_ << ' ' << test.m_name << " # SKIP\n" << std::flush;
  }
  void report_query(const doctest::QueryData& query) override {
    for (const doctest::TestCaseData* test : std::span(query.data, query.num_data))
      selected_cases.insert(test);
  }
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {
    std::cout << (count_ == 0 ? "not ok 1 the filter matches a test\n1..1"
                              : "1.." + std::to_string(count_))
              << '\n';
  }

  void test_run_start() override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*problem*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}

 private:
  const char* name_ = "";
  int count_ = 0;
};

/// doctest has no interface to its filters, so this runs it once to list the matching test cases.
void find_selected_cases(int argc, char** argv) {
  std::ostringstream unread;
  doctest::Context listing(argc, argv);
  listing.setCout(&unread);
  const std::array flags{"--list-test-cases", "--no-skip"};
  listing.applyCommandLine(static_cast<int>(flags.size()), flags.data());
  listing.run();
}

}  // namespace

REGISTER_LISTENER("tap", 1, tap_listener);

int main(int argc, char** argv) {
  find_selected_cases(argc, argv);
  doctest::Context context(argc, argv);
  context.setCout(&std::cerr);
  return context.run();
}
