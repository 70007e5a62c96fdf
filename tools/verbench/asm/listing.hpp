#pragma once
// Hot loops as text, in the compiler's order, with the source lines on the right.

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "asm/hot_loop.hpp"
#include "asm/source_files.hpp"
#include "asm/text.hpp"

namespace verbench::tools::assembly {

/// One instruction. Without `step`, the row says that the previous one falls out of the loop.
struct row {
  std::string text;
  const instruction* step = nullptr;
};

/// What the listing prints to the left of an instruction.
struct margin {
  std::string nest;  ///< The cycles that hold it, the outermost first.
  std::size_t cycle = 0;
  std::string label;
};

using margins = std::map<std::size_t, margin>;

/// Null unless `step` may jump to an instruction of the hot loop.
inline margin* destination_of(const instruction& step, const function& whole, margins& hot) {
  const auto label = whole.labels.find(step.target);
  if (label == whole.labels.end() || !hot.contains(label->second)) return nullptr;
  return &hot.at(label->second);
}

/// The head of cycle B is labelled B, and its other jump targets B1, B2 and so on.
inline margins margins_of(const hot_loop& loop) {
  margins hot;
  for (std::size_t i = 0; i < loop.cycles.size(); ++i) {
    for (const std::size_t at : loop.cycles[i].members) {
      hot[at].nest += letter_of(i);
      hot[at].cycle = i;
    }
    hot[loop.cycles[i].head].label = letter_of(i);
  }
  std::vector<const margin*> destinations;
  for (const auto& [at, notes] : hot)
    destinations.push_back(destination_of(loop.whole.code[at], loop.whole, hot));
  std::vector<int> labels_in(loop.cycles.size());
  for (auto& [at, notes] : hot) {
    if (notes.label.empty() && std::ranges::count(destinations, &notes) != 0)
      notes.label = fmt::format("{}{}", letter_of(notes.cycle), ++labels_in[notes.cycle]);
  }
  return hot;
}

inline std::string operands_of(const instruction& step, const function& whole, margins& hot) {
  if (step.target.empty()) return step.operands;
  if (step.goes == flow::call) return short_name(step.target);
  const margin* const to = destination_of(step, whole, hot);
  return step.operands.substr(0, step.operands.rfind(step.target)) +
         (to != nullptr ? to->label : "<out>");
}

inline void pad(std::vector<row>& rows) {
  std::size_t width = 0;
  for (const row& each : rows) width = std::max(width, each.text.size());
  for (row& each : rows) each.text.resize(width, ' ');
}

/// The rows are padded to the same width.
inline std::vector<row> rows_of(const hot_loop& loop) {
  margins hot = margins_of(loop);
  std::size_t nest_width = 0;
  for (const auto& [at, notes] : hot) nest_width = std::max(nest_width, notes.nest.size());

  std::vector<row> rows;
  for (const auto& [at, notes] : hot) {
    const instruction& step = loop.whole.code[at];
    const std::string label = notes.label.empty() ? "" : notes.label + ':';
    rows.push_back({fmt::format("{:<{}} {:>4} {:<7} {}", notes.nest, nest_width, label,
                                step.mnemonic, operands_of(step, loop.whole, hot)),
                    &step});
    if (step.goes != flow::jump && !hot.contains(at + 1))
      rows.push_back({fmt::format("{:<{}}      <out>", "", nest_width)});
  }
  pad(rows);
  return rows;
}

/// Appends an instruction's source line, unless the previous instruction has the same one.
class annotator {
 public:
  explicit annotator(source_cache& files) : files_(files) {}

  std::string line(std::string text, const instruction* step) {
    if (step != nullptr && step->from.line != 0 && step->from != last_) {
      last_ = step->from;
      const std::string where = fmt::format("{}:{}", after_last(last_.file, "/"), last_.line);
      text += fmt::format("  {:<18} {}", where, files_.line_at(last_));
    }
    return text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  }

 private:
  source_cache& files_;
  source_line last_;
};

/// How much two rows have in common. Rows that score 0 are never paired.
inline int similarity(const row& left, const row& right) {
  if (left.step == nullptr || right.step == nullptr) return left.step == right.step ? 1 : 0;
  const instruction& a = *left.step;
  const instruction& b = *right.step;
  if (a.goes != b.goes) return 0;
  // Calls weigh most, because a reader finds the place by them.
  const int same_line = a.goes == flow::call ? 10 : 2;
  return (a.from == b.from ? same_line : 0) + (a.mnemonic == b.mnemonic ? 1 : 0) +
         (a.mnemonic == b.mnemonic && a.operands == b.operands ? 1 : 0);
}

/// As for a longest common subsequence: [l][r] is the best total for the rows from l and from r on.
inline std::vector<std::vector<int>> best_pairings(std::span<const row> left,
                                                   std::span<const row> right) {
  std::vector best(left.size() + 1, std::vector<int>(right.size() + 1));
  for (std::size_t l = left.size(); l-- != 0;) {
    for (std::size_t r = right.size(); r-- != 0;) {
      const int paired = similarity(left[l], right[r]) + best[l + 1][r + 1];
      best[l][r] = std::max({paired, best[l + 1][r], best[l][r + 1]});
    }
  }
  return best;
}

/// Ignores jump labels, whose numbers differ between builds.
inline bool differ(const instruction* left, const instruction* right) {
  if (left == nullptr || right == nullptr) return left != right;
  const auto data_of = [](const instruction& step) {
    const bool to_label = step.goes != flow::call && !step.target.empty();
    return to_label ? step.operands.substr(0, step.operands.rfind(step.target)) : step.operands;
  };
  return left->mnemonic != right->mnemonic || data_of(*left) != data_of(*right);
}

inline std::string listing_of(const hot_loop& loop, source_cache& files) {
  annotator notes(files);
  std::string text;
  for (const row& each : rows_of(loop)) text += notes.line(each.text, each.step);
  return text;
}

/// Instructions that do the same job share a row, and the marks are those of `diff -y`.
inline std::string side_by_side(const hot_loop& left, const hot_loop& right, source_cache& files) {
  const std::vector<row> lefts = rows_of(left);
  const std::vector<row> rights = rows_of(right);
  const std::vector<std::vector<int>> best = best_pairings(lefts, rights);
  const row no_left{std::string(lefts.front().text.size(), ' ')};
  const row no_right{std::string(rights.front().text.size(), ' ')};

  annotator notes(files);
  std::string text;
  const auto add = [&](const row& a, char mark, const row& b) {
    text += notes.line(fmt::format("{} {} {}", a.text, mark, b.text),
                       a.step != nullptr ? a.step : b.step);
  };
  for (std::size_t l = 0, r = 0; l < lefts.size() || r < rights.size();) {
    const int alike = l < lefts.size() && r < rights.size() ? similarity(lefts[l], rights[r]) : 0;
    if (alike != 0 && best[l][r] == alike + best[l + 1][r + 1]) {
      add(lefts[l], differ(lefts[l].step, rights[r].step) ? '|' : ' ', rights[r]);
      ++l;
      ++r;
    } else if (l < lefts.size() && best[l][r] == best[l + 1][r]) {
      add(lefts[l++], '<', no_right);
    } else {
      add(no_left, '>', rights[r++]);
    }
  }
  return text;
}

}  // namespace verbench::tools::assembly
