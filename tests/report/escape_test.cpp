// Names stay text.

#include "common/escape.hpp"

#include <doctest/doctest.h>

#include "page.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

using namespace made_up;
using namespace reading;
using support::has;
namespace report = verbench::tools::report;

namespace {

/// Two files with `name` wherever a file can have text.
files named_throughout(const std::string& name) {
  saved_result saved = suite(
      {passed(name, {latency(2, 1), latency(4, 2)}), passed(name + '1', {latency(2, 1)}),
       ended(name + '2', verdict::fail, 1, name), ended(name + '3', verdict::fail, 1, name, name)},
      name);
  saved.suite = saved.started = name;
  saved.local = saved.peer = {{"host", name}, {"device", name}, {name, name}};
  saved.tests[0].options = {{"posting", name}, {name, name}};
  saved_result other = saved;
  other.tests[0].options[1].second += '2';
  return {saved, other};
}

}  // namespace

TEST_CASE("names add nothing to the page but their text") {
  const std::string name = R"(<i>"größe" & '网卡' {}</i>]]>)";
  const page odd(named_throughout(name));
  const page plain(named_throughout("plain"));
  CHECK(odd.count("//*") == plain.count("//*"));
  CHECK(odd.count("//@*") == plain.count("//@*"));
  CHECK(odd.text("//section[@id='results']//a") == name);
}

TEST_CASE("the page refers to nothing outside itself, and forbids it") {
  const page report(named_throughout("plain"));
  CHECK(report.count("//script | //link | //@src | //@href[not(starts-with(., '#'))]") == 0);
  CHECK_FALSE(support::contains(report.html(), "url("));
  CHECK(report.text("//meta[@http-equiv='Content-Security-Policy']/@content")
            .starts_with("default-src 'none'; style-src 'unsafe-inline';"));
}

TEST_CASE("no control character or broken UTF-8 reaches any form") {
  const files saved = named_throughout("a\x1b[2J\r\xff\xc2\x9b");
  const report::grouped_results all(saved);
  for (const std::string& text : {page(saved).html(), markdown_report(all), csv_report(all)}) {
    CHECK(text.find_first_of("\x1b\r\xff\x9b") == std::string::npos);
    CHECK(text == has("2J \uFFFD\uFFFD"));
  }
}

TEST_CASE("text is kept if it is legible, and cut between characters") {
  using verbench::tools::legible;
  CHECK(legible("é网\U0001F600") == "é网\U0001F600");
  CHECK(legible("a\tb\nc") == "a b c");
  CHECK(legible("网卡网卡", 2) == "网卡…");
  CHECK(legible("网卡", 2) == "网卡");
  CHECK(legible(std::string(5000, 'x')) == std::string(1000, 'x') + "…");
  // Overlong, a surrogate, past Unicode, cut short, not for XML, and a delete.
  for (const char* broken :
       {"\xc0\xbc", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe7\xbd", "\xef\xbf\xbf", "\x7f"})
    CHECK(legible(broken).starts_with("\uFFFD"));
  const std::string right_to_left_override{'\xe2', '\x80', '\xae'};
  CHECK(legible(right_to_left_override) == "\uFFFD");
}

TEST_CASE("a name is no formula and no second field in CSV") {
  using verbench::tools::csv_field;
  for (const std::string formula : {"=1+1", "+1", "-1", "@SUM(A1)", " =1"})
    CHECK(csv_field(formula) == '\'' + formula);
  CHECK(csv_field("\t=1") == "' =1");
  CHECK(csv_field("node-1") == "node-1");
  CHECK(csv_field("=a,\"b\"\nc") == R"("'=a,""b"" c")");
  const files saved = named_throughout("=x");
  const std::string text = csv_report(report::grouped_results(saved));
  CHECK(text == has("\n'=x,true,'=x,'=x,'=x,'=x,,'=x3,FAIL,1,'=x,'=x,"));
}

TEST_CASE("a name is one word in a shell, and has no control character") {
  using verbench::tools::shell_word;
  CHECK(shell_word("mlx5_0:1") == "mlx5_0:1");
  CHECK(shell_word("") == "''");
  CHECK(shell_word("a $(b);") == "'a $(b);'");
  CHECK(shell_word("it's\n\x1b") == R"($'it\x27s\n\x1b')");
}

TEST_CASE("a name is no markup and no second cell in Markdown") {
  using verbench::tools::markdown_text;
  CHECK(markdown_text("ib_read_bw größe") == "ib_read_bw größe");
  CHECK(markdown_text(R"(a|b\|_c_ *d* `e` [f](g) &lt;)") ==
        R"(a\|b\\\|\_c\_ \*d\* \`e\` \[f\](g) \&lt;)");
  CHECK(markdown_text("http://www.example.com") == R"(http\://www\.example.com)");
  const files saved = named_throughout("<i>");
  const std::string text = markdown_report(report::grouped_results(saved));
  CHECK(text == has(R"(### \<i\>)"));
  CHECK_FALSE(support::contains(text, "<i>"));
}
