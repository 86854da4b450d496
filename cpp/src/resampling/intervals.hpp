#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "runtime/arena.hpp"

namespace cancor {

/// Exact percentile intervals and standard errors of many quantities. Only the tails of each one's
/// values are kept: at 95% confidence, a twentieth of them.
class Intervals {
 public:
  Intervals(Arena& arena, Index quantities, Index most_values, double confidence_level)
      : tail_share_((1 - confidence_level) / 2),
        tail_size_(std::min(
            most_values, static_cast<Index>(tail_share_ * static_cast<double>(most_values)) + 2)),
        tails_(arena.filled<double>(2 * quantities * tail_size_, HUGE_VAL)),
        spreads_(arena.filled(quantities, Spread{})) {}

  /// Takes a quantity's value number `seen`, counting from 0.
  void add(Index quantity, Index seen, double value) const {
    Spread& spread = spreads_[quantity];
    if (seen == 0) {
      spread.origin = value;
      spread.scale = std::abs(value) > 1e-300 ? 1 / std::abs(value) : 1;  // Keeps squares in range.
    }
    const double distance = (value - spread.origin) * spread.scale;
    spread.nonzero += value != 0 ? 1 : 0;
    spread.sum += distance;
    spread.square += distance * distance;
    keep_if_low(tail(quantity, 0), value);
    keep_if_low(tail(quantity, 1), -value);
  }

  /// The lower end for side 0, the upper for side 1, interpolated as NumPy's quantile is.
  double end(Index quantity, int side, Index seen) const {
    double* values = tail(quantity, side);
    std::sort_heap(values, values + tail_size_);
    const double position = tail_share_ * static_cast<double>(seen - 1);
    const auto below = static_cast<Index>(position);
    const double low = values[below] + (position - static_cast<double>(below)) *
                                           (values[below + 1] - values[below]);
    return side == 0 ? low : 0 - low;
  }

  double standard_error(Index quantity, Index seen) const {
    const Spread& spread = spreads_[quantity];
    const auto count = static_cast<double>(seen);
    return std::sqrt(std::max(spread.square - spread.sum * spread.sum / count, 0.0) / (count - 1)) /
           spread.scale;
  }

  double nonzero_share(Index quantity, Index seen) const {
    return spreads_[quantity].nonzero / static_cast<double>(seen);
  }

 private:
  struct Spread {
    double origin = 0;
    double scale = 1;
    double nonzero = 0;
    double sum = 0;
    double square = 0;
  };

  double* tail(Index quantity, int side) const {
    return tails_ + (2 * quantity + side) * tail_size_;
  }

  /// The tail is a heap with its largest value on top.
  void keep_if_low(double* heap, double value) const {
    if (!(value < heap[0])) return;
    Index hole = 0;
    for (Index child = 1; child < tail_size_; child = 2 * hole + 1) {
      child += child + 1 < tail_size_ && heap[child + 1] > heap[child];
      if (heap[child] <= value) break;
      heap[hole] = heap[child];
      hole = child;
    }
    heap[hole] = value;
  }

  double tail_share_;
  Index tail_size_;
  double* tails_;
  Spread* spreads_;
};

}  // namespace cancor
