// doctest's own report goes to stderr. Stdout has one line of TAP for each test case, which is
// how Meson, and through it tests/run, counts them.

#define DOCTEST_CONFIG_IMPLEMENT
#include <iostream>

#include <doctest/doctest.h>

namespace {

class tap_listener : public doctest::IReporter {
 public:
  explicit tap_listener(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& test) override { name_ = test.m_name; }
  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    // A test that asserts nothing has not passed.
    const bool passed = stats.testCaseSuccess && stats.numAssertsCurrentTest > 0;
    std::cout << (passed ? "ok " : "not ok ") << ++count_ << ' ' << name_ << '\n' << std::flush;
  }
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {
    std::cout << (count_ == 0 ? "not ok 1 the filter matches a test\n1..1"
                              : "1.." + std::to_string(count_))
              << '\n';
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*problem*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}

 private:
  const char* name_ = "";
  int count_ = 0;
};

}  // namespace

REGISTER_LISTENER("tap", 1, tap_listener);

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  context.setCout(&std::cerr);
  return context.run();
}
