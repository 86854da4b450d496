#pragma once

#include "cancor/layout.hpp"
#include "scoring/row_map.hpp"

namespace cancor {

/// A field (rows, k) that gets intervals, and the most that its size can be.
struct Quantity {
  Index offset;
  Index rows;
  double bound;
};

/// X's weights and loadings, then Y's.
inline std::array<Quantity, 4> quantities(const Layout& layout) {
  const auto weights = [&](int s) {
    const SideLayout& at = layout.sides[s];
    return Quantity{layout.extras.sparse ? at.sparse_weights : at.weights, at.cols, infinity};
  };
  const auto loadings = [&](int s) {
    return Quantity{layout.inputs[s].loadings, layout.inputs[s].cols, 1};
  };
  return {weights(0), loadings(0), weights(1), loadings(1)};
}

/// Matches the pairs of a resample to those of the full fit.
class Aligner {
 public:
  Aligner(Arena& arena, const Observations& sample, const double* fitted, const Layout& full,
          const Layout& own)
      : probe_(sample), fitted_(fitted), full_(full), own_(own) {
    // Two fits have different features behind a kernel, so there it is the scores that are
    // compared.
    Index* rows = arena.take<Index>(probe_.rows.count = std::min<Index>(sample.rows.count, 256));
    for (Index i = 0; i < probe_.rows.count; ++i)
      rows[i] = sample.rows.source(i * sample.rows.count / probe_.rows.count);
    probe_.rows.index = rows;
    for (const int s : {0, 1}) {
      const SideLayout& at = full.sides[s];
      if (has_kernel(s)) {
        covariances_[s] = scores_of(arena, fitted, full, probe_, s);
        as_array(covariances_[s]) /= work_of(probe_.rows.count);
        continue;
      }
      covariances_[s] = padded(arena, fitted + at.loadings, at.cols, full.components);
      for (Index j = 0; j < at.cols; ++j) scale_row(covariances_[s], j, fitted[at.std + j]);
    }
  }

  /// The pairs within the full fit's rank; the others are zero in every resample.
  Index live() const { return std::min(full_.components, rank(fitted_, full_)); }

  /// A resample that has lost a pair, or a direction of an unpenalised side, estimates something
  /// else.
  bool usable(const double* record) const {
    if (record[own_.ok] == 0 || own_.extras != Extras{})
      return record[own_.ok] != 0;  // Their ranks vary.
    if (rank(record, own_) < live()) return false;
    return std::ranges::all_of(std::array{0, 1}, [&](int s) {
      return record[own_.sides[s].reg] > 0 ||
             record[own_.sides[s].rank] >= fitted_[full_.sides[s].rank];
    });
  }

  /// The covariance of each pair's scores with those of the same pair of the full fit.
  const double* similarities(Arena& arena, const double* record) const {
    double* sums = zero_vector(arena, full_.components);
    for (const int s : {0, 1}) {
      const Scratch scratch(arena);
      const auto own = compared(scratch, record, s);
      for (Index j = 0; j < own.rows; ++j) {
        for (Index c = 0; c < full_.components; ++c) sums[c] += own(j, c) * covariances_[s](j, c);
      }
    }
    return sums;
  }

  /// In order of strength, each full pair takes the free one whose scores, over all the rows,
  /// covary most with its own. Writes the weights and loadings.
  void align(const double* record, double* out) const {
    const Scratch scratch;
    const Index k = full_.components;
    const Index candidates = std::min(own_.components, rank(record, own_));
    const auto similarity = zeros(scratch, candidates, k);
    for (const int s : {0, 1}) {
      multiply(similarity, transposed(compared(scratch, record, s)), covariances_[s],
               {Update::add});
    }
    double* signs = zero_vector(scratch, k);
    bool* taken = scratch->filled(candidates, false);
    auto* matches = scratch->filled<Index>(k, 0);
    for (Index c = 0; c < std::min(live(), candidates); ++c) {
      double best = -1;
      for (Index other = 0; other < candidates; ++other) {
        const double size = taken[other] ? -1 : abs(similarity(other, c));
        matches[c] = size > best ? other : matches[c];
        best = max(best, size);
      }
      taken[matches[c]] = true;
      signs[c] = similarity(matches[c], c) < 0 ? -1 : 1;
    }
    for (const Quantity& field : quantities(own_)) {
      for (Index j = 0; j < field.rows; ++j) {
        for (Index c = 0; c < k; ++c)
          *out++ = signs[c] * record[field.offset + j * own_.components + matches[c]];
      }
    }
  }

 private:
  bool has_kernel(int side) const { return full_.extras.kernel_inputs[side] > 0; }
  Matrix<double> compared(Arena& arena, const double* record, int side) const {
    if (has_kernel(side)) return scores_of(arena, record, own_, probe_, side);
    return {const_cast<double*>(record) + own_.sides[side].weights, own_.sides[side].cols,
            own_.components, own_.components};
  }
  static Index rank(const double* record, const Layout& layout) {
    return static_cast<Index>(min(record[layout.sides[0].rank], record[layout.sides[1].rank]));
  }

  Observations probe_;
  const double* fitted_;
  const Layout& full_;
  const Layout& own_;
  std::array<Matrix<double>, 2> covariances_;  // Of each column with the full fit's scores.
};

}  // namespace cancor
