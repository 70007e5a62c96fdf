#pragma once

#include <functional>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

namespace verbench::tools::results {

/// In place of std::stable_sort, in which Clang 19 finds a deprecated call with libstdc++ 12.
template <class Item, class Order, class KeyOf>
void sort_stably(std::vector<Item>& items, Order order, KeyOf key_of) {
  using key = std::remove_cvref_t<std::invoke_result_t<KeyOf, const Item&>>;
  std::multimap<key, Item, Order> sorted(order);
  for (Item& each : items) {
    const key place = std::invoke(key_of, each);
    sorted.emplace(place, std::move(each));
  }
  items.clear();
  for (auto& [place, each] : sorted) items.push_back(std::move(each));
}

}  // namespace verbench::tools::results
