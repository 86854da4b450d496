#pragma once

#include <cstdint>
#include <utility>

#include "cancor/table.hpp"

namespace cancor {

/// SplitMix64 (Steele, Lea and Flood, 2014). Each resample has a stream of its own, and the
/// standard library's distributions are avoided, so a seed means the same everywhere.
class Random {
 public:
  Random(std::uint64_t seed, Index stream)
      : state_(mix(mix(seed) + static_cast<std::uint64_t>(stream))) {}

  /// Uniform on [0, bound), with a bias under bound / 2^53.
  Index below(Index bound) {
    state_ += 0x9e3779b97f4a7c15;
    const auto bits = static_cast<std::int64_t>(mix(state_) >> 11);
    return static_cast<Index>(static_cast<double>(bits) * (0x1p-53 * static_cast<double>(bound)));
  }

  void shuffle(Index* values, Index count) {
    for (Index i = count - 1; i > 0; --i) std::swap(values[i], values[below(i + 1)]);
  }

 private:
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t state_;
};

}  // namespace cancor
