#include "mpi/level/ledger.hpp"

#include <algorithm>
#include <cstring>

namespace verbench::tools::mpi::level {
namespace {

// A sum must fit a signed char, on whose overflow the libraries differ.
constexpr std::size_t most_terms = 15;
constexpr std::uint64_t largest_term = 8;

/// The finaliser of SplitMix64.
constexpr std::uint64_t mixed(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d0'49bb'1331'11eb;
  return bits ^ (bits >> 31);
}

template <class Number>
void store_as(int value, std::byte* place) {
  const auto number = static_cast<Number>(value);
  std::memcpy(place, &number, sizeof number);
}

void store(element type, int value, std::byte* place) {
  switch (type) {
    case element::byte:
    case element::character: return store_as<signed char>(value, place);
    case element::integer: return store_as<int>(value, place);
    case element::real: return store_as<float>(value, place);
    case element::double_real: return store_as<double>(value, place);
  }
}

}  // namespace

std::uint64_t ledger::word_of(int rank, std::size_t part, std::size_t index) const {
  const std::uint64_t source = (static_cast<std::uint64_t>(rank) << 32) + part;
  return mixed(mixed(mixed(iteration_ + 1) + source) + index);
}

int ledger::number_at(const content& data, std::size_t index) const {
  // Where there are many ranks, they take the elements in turn, and add 0 to the others.
  const std::size_t stride = (static_cast<std::size_t>(ranks_) + most_terms - 1) / most_terms;
  const auto turn = static_cast<int>((index + iteration_) % stride);
  const auto term_of = [&](int rank) {
    return static_cast<int>(1 + (word_of(rank, data.part, index) % largest_term));
  };
  const auto step = static_cast<int>(stride);
  if (data.is == content::kind::terms) return data.rank % step == turn ? term_of(data.rank) : 0;
  int total = 0;
  for (int rank = turn; rank < data.rank; rank += step) total += term_of(rank);
  return total;
}

void ledger::write(std::span<std::byte> place, const content& data) const {
  if (data.is != content::kind::message) {
    const std::size_t width = size_of(type_);
    for (std::size_t i = 0; i < place.size() / width; ++i)
      store(type_, number_at(data, data.first + i), &place[i * width]);
    return;
  }
  for (std::size_t at = 0; at < place.size(); at += sizeof(std::uint64_t)) {
    const std::uint64_t word = word_of(data.rank, data.part, at);
    std::memcpy(&place[at], &word, std::min(sizeof word, place.size() - at));
  }
}

void ledger::expect(std::span<std::byte> place, const content& data) {
  write(place, data);
  for (std::byte& each : place) each = ~each;
  expected_.push_back({place, data});
}

void ledger::check() {
  for (const auto& [place, data] : expected_) {
    if (first_mismatch_) break;
    scratch_.resize(place.size());
    write(scratch_, data);
    const auto [found, wanted] = std::ranges::mismatch(place, scratch_);
    if (found == place.end()) continue;
    first_mismatch_ = {iteration_, static_cast<std::size_t>(found - place.begin()), *found, *wanted,
                       data.is == content::kind::sum ? std::nullopt : std::optional(data.rank)};
  }
  expected_.clear();
  ++iteration_;
}

}  // namespace verbench::tools::mpi::level
