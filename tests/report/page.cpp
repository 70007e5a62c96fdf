#include "page.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include <fmt/format.h>

#include "report/formats.hpp"
#include "support/text.hpp"

namespace reading {
namespace {

std::string html_of(const made_up::files& saved,
                    const verbench::tools::report::judgements& judged) {
  using namespace verbench::tools::report;
  return saved.front().fabric ? fabric_html_report(saved.front())
                              : html_report(grouped_results(saved), judged);
}

double value_of_label(std::string label) {
  std::erase(label, ',');
  const double number = std::stod(label);
  if (label.ends_with('%')) return 100 / (100 - number);
  if (label.ends_with("KiB")) return number * 1024;
  return label.ends_with("MiB") ? number * 1024 * 1024 : number;
}

std::vector<double> numbers_in(const texts& attributes) {
  std::vector<double> found;
  for (std::string each : attributes) {
    std::ranges::replace_if(each, [](char c) { return c != '.' && (c < '0' || c > '9'); }, ' ');
    for (const std::string& word : support::words(each)) found.push_back(std::stod(word));
  }
  return found;
}

}  // namespace

page::page(const made_up::files& saved, const verbench::tools::report::judgements& judged)
    : page(html_of(saved, judged)) {}

page::page(std::string html) : html_(std::move(html)) {
  std::ofstream(folder_ / "page.html") << html_;
  const support::finished check = support::run({"xmllint", "--noout", folder_ / "page.html"});
  if (check.exit_code != 0) throw std::runtime_error("xmllint: " + check.err);
}

std::string page::evaluate(const std::string& expression) const {
  std::string found = support::run({"xmllint", "--xpath", expression, folder_ / "page.html"}).out;
  if (found.ends_with('\n')) found.pop_back();
  return found;
}

std::string page::text(const std::string& path) const {
  return evaluate(fmt::format("string({})", path));
}

int page::count(const std::string& path) const {
  return std::stoi(evaluate(fmt::format("count({})", path)));
}

texts page::each(const std::string& path) const {
  texts found = support::lines(evaluate(path));
  if (path.ends_with("text()")) return found;
  for (std::string& attribute : found) {
    attribute.pop_back();
    attribute.erase(0, attribute.find('"') + 1);
  }
  return found;
}

ruler::ruler(const page& whole, const std::string& svg, const std::string& axis)
    : places_(numbers_in(whole.each(fmt::format("{0}/text[@class='{1}']/@{1}", svg, axis)))) {
  for (const std::string& label : whole.each(fmt::format("{}/text[@class='{}']/text()", svg, axis)))
    values_.push_back(value_of_label(label));
  if (values_.size() < 2) throw std::runtime_error("no labelled axis in " + svg);
  // The labels of an even axis are a constant step apart.
  const auto steps = static_cast<double>(values_.size() - 1);
  const bool is_even = steps > 2 && std::abs(values_.back() - values_[0] -
                                             (steps * (values_[1] - values_[0]))) < 1e-9;
  logarithmic_ = values_.front() != 0 && !is_even;
}

double ruler::value_at(double place) const {
  const double share = (place - places_.front()) / (places_.back() - places_.front());
  if (!logarithmic_) return std::lerp(values_.front(), values_.back(), share);
  return values_.front() * std::pow(values_.back() / values_.front(), share);
}

chart::chart(const page& whole, const std::string& title, const std::string& section)
    : whole_(&whole),
      svg_(fmt::format("(//section[@id='{}']//svg[@aria-label='{}'])[1]", section, title)) {}

std::vector<spot> chart::spots(int line, const std::string& attribute) const {
  const ruler x(*whole_, svg_, "x");
  const ruler y(*whole_, svg_, "y");
  // The first line is drawn last.
  const std::vector<double> places =
      numbers_in(whole_->each(fmt::format("{}/g[last() + 1 - {}]/{}", svg_, line, attribute)));
  std::vector<spot> found;
  for (std::size_t at = 0; at + 1 < places.size(); at += 2)
    found.push_back({x.value_at(places[at]), y.value_at(places[at + 1])});
  return found;
}

std::vector<spot> chart::markers(int line) const { return spots(line, "path/@transform"); }
std::vector<spot> chart::curve(int line) const { return spots(line, "polyline/@points"); }
std::vector<spot> chart::band(int line) const { return spots(line, "polygon/@points"); }

std::vector<double> chart::along(const std::string& axis, const std::string& path) const {
  const ruler measure(*whole_, svg_, axis);
  std::vector<double> found = numbers_in(whole_->each(fmt::format("{}//{}", svg_, path)));
  for (double& each : found) each = measure.value_at(each);
  return found;
}

std::vector<double> chart::bar_ends() const {
  const ruler measure(*whole_, svg_, "x");
  const std::vector<double> starts = numbers_in(whole_->each(svg_ + "//rect/@x"));
  std::vector<double> ends = numbers_in(whole_->each(svg_ + "//rect/@width"));
  for (std::size_t at = 0; at < ends.size(); ++at)
    ends[at] = measure.value_at(starts[at] + ends[at]);
  return ends;
}

texts chart::legend() const { return whole_->each(svg_ + "/../ul/li/text()"); }

}  // namespace reading
