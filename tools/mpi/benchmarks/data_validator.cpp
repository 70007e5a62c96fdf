#include "mpi/benchmarks/data_validator.hpp"

#include <algorithm>
#include <cstring>

namespace verbench::tools::mpi::level {
namespace {

// A sum must fit a signed char, on whose overflow the libraries differ.
constexpr std::size_t most_terms = 15;
constexpr std::uint64_t largest_term = 8;

/// Data repeat after this many words or elements, which makes large messages quick to fill. It is
/// a prime, so that no page or fragment can pass for another.
constexpr std::size_t period = 1021;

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

/// Fills `place` with copies of its first `bytes`.
void repeat_start(std::span<std::byte> place, std::size_t bytes) {
  for (std::size_t at = bytes; at < place.size(); at += bytes)
    std::memcpy(&place[at], place.data(), std::min(bytes, place.size() - at));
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

std::size_t ledger::write_one_period(std::span<std::byte> place, const content& data) const {
  const bool is_message = data.is == content::kind::message;
  const std::size_t width = is_message ? sizeof(std::uint64_t) : size_of(type_);
  const std::size_t bytes = std::min(place.size(), period * width);
  for (std::size_t at = 0; at < bytes; at += width) {
    if (is_message) {
      const std::uint64_t word = word_of(data.rank, data.part, at);
      std::memcpy(&place[at], &word, std::min(width, bytes - at));
    } else {
      store(type_, number_at(data, (data.first + (at / width)) % period), &place[at]);
    }
  }
  return bytes;
}

void ledger::write(std::span<std::byte> place, const content& data) const {
  repeat_start(place, write_one_period(place, data));
}

void ledger::expect(std::span<std::byte> place, const content& data) {
  const std::size_t bytes = write_one_period(place, data);
  for (std::byte& each : place.first(bytes)) each = ~each;
  repeat_start(place, bytes);
  expected_.push_back({place, data});
}

void ledger::check() {
  for (const auto& [place, data] : expected_) {
    if (first_mismatch_) break;
    scratch_.resize(place.size());
    write(scratch_, data);
    if (place.empty() || std::memcmp(place.data(), scratch_.data(), place.size()) == 0) continue;
    const auto [found, wanted] = std::ranges::mismatch(place, scratch_);
    first_mismatch_ = {iteration_, static_cast<std::size_t>(found - place.begin()), *found, *wanted,
                       data.is == content::kind::sum ? std::nullopt : std::optional(data.rank)};
  }
  expected_.clear();
  ++iteration_;
}

}  // namespace verbench::tools::mpi::level
