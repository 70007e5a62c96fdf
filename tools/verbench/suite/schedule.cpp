// Chooses the rows for --only, and puts each teardown after the last row that depends on it.

#include <fnmatch.h>

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "suite/plan.hpp"

namespace verbench::tools::suite {
namespace {

bool is_teardown(const planned_row& row) { return row.kind == row_kind::teardown; }

bool is_ratio_to(const planned_row& row, const planned_row& first) {
  return row.compared && first.compared && first.compared->is_first &&
         first.compared->group == row.compared->group &&
         std::ranges::any_of(row.limits, &limit::is_relative);
}

/// The rows that `only` chooses, and those that they cannot do without.
std::vector<bool> kept_rows(const std::vector<planned_row>& rows,
                            std::span<const std::string> only) {
  std::vector<bool> kept(rows.size(), only.empty());
  for (std::size_t i = rows.size(); i-- > 0;) {
    const planned_row& row = rows[i];
    if (is_chosen_by(only, row.name)) kept[i] = true;
    if (!kept[i]) continue;
    for (const std::size_t needed : row.needs) kept[needed] = true;
    for (std::size_t earlier = 0; earlier < i; ++earlier)
      kept[earlier] = kept[earlier] || is_ratio_to(row, rows[earlier]);
    if (is_teardown(row)) kept[row.owners.front()] = true;
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (is_teardown(rows[i]))
      kept[i] = std::ranges::any_of(rows[i].owners, [&](std::size_t owner) { return kept[owner]; });
  }
  return kept;
}

/// For each row, the last kept row that needs it, directly or not.
std::vector<std::size_t> last_dependents(const std::vector<planned_row>& rows,
                                         const std::vector<bool>& kept) {
  std::vector<std::size_t> last(rows.size());
  for (std::size_t i = rows.size(); i-- > 0;) {
    if (!kept[i]) continue;
    last[i] = std::max(last[i], i);
    for (const std::size_t needed : rows[i].needs) last[needed] = std::max(last[needed], last[i]);
  }
  return last;
}

}  // namespace

bool matches(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool is_chosen_by(std::span<const std::string> only, const std::string& name) {
  return std::ranges::any_of(only, [&](const std::string& pattern) {
    return name.find(pattern) != std::string::npos || matches(pattern, name);
  });
}

void check_patterns(const plan& planned, std::span<const std::string> only) {
  for (const std::string& pattern : only) {
    if (std::ranges::none_of(planned.rows, [&](const planned_row& row) {
          return is_chosen_by({&pattern, 1}, row.name);
        }))
      throw_usage(fmt::format("--only '{}' matches no test", pattern), "--list shows their names");
  }
}

std::vector<planned_row> schedule(std::vector<planned_row> rows,
                                  std::span<const std::string> only) {
  const std::vector<bool> kept = kept_rows(rows, only);
  const std::vector<std::size_t> last = last_dependents(rows, kept);
  // Teardowns that follow the same row run in the reverse order of their set-up.
  const auto place_of = [&](std::size_t i) {
    const planned_row& row = rows[i];
    std::size_t after = is_teardown(row) ? 0 : i;
    for (const std::size_t owner : row.owners) after = std::max(after, last[owner]);
    return std::tuple(after, is_teardown(row) ? rows.size() - row.owners.front() : 0, i);
  };
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (kept[i]) order.push_back(i);
  }
  std::ranges::sort(order, {}, place_of);

  std::vector<std::size_t> new_index(rows.size());
  for (std::size_t i = 0; i < order.size(); ++i) new_index[order[i]] = i;
  std::vector<planned_row> scheduled;
  for (const std::size_t old_index : order) {
    planned_row& row = scheduled.emplace_back(std::move(rows[old_index]));
    for (std::vector<std::size_t>* indices : {&row.needs, &row.owners}) {
      std::erase_if(*indices, [&](std::size_t i) { return !kept[i]; });
      for (std::size_t& i : *indices) i = new_index[i];
    }
  }
  return scheduled;
}

}  // namespace verbench::tools::suite
