#pragma once

#include "cancor/layout.hpp"
#include "linalg/product.hpp"

namespace cancor {

/// Matches the pairs of a resample to those of the full fit.
class Aligner {
 public:
  Aligner(Arena& arena, const double* fitted, const Layout& full, const Layout& own)
      : fitted_(fitted), full_(full), own_(own) {
    for (const int s : {0, 1}) {
      const SideLayout& at = full.sides[s];
      covariances_[s] = padded(arena, fitted + at.loadings, at.cols, full.components);
      for (Index j = 0; j < at.cols; ++j) scale_row(covariances_[s], j, fitted[at.std + j]);
    }
  }

  /// The pairs within the full fit's rank; the others are zero in every resample.
  Index live() const { return std::min(full_.components, rank(fitted_, full_)); }

  /// A resample that has lost a pair, or a direction of an unpenalised side, estimates something
  /// else.
  bool usable(const double* record) const {
    if (record[own_.ok] == 0 || rank(record, own_) < live()) return false;
    return std::ranges::all_of(std::array{0, 1}, [&](int s) {
      return record[own_.sides[s].reg] > 0 ||
             record[own_.sides[s].rank] >= fitted_[full_.sides[s].rank];
    });
  }

  /// The covariance of each pair's scores with those of the same pair of the full fit.
  const double* similarities(Arena& arena, const double* record) const {
    double* sums = zero_vector(arena, full_.components);
    for (const int s : {0, 1}) {
      for (Index j = 0; j < own_.sides[s].cols; ++j) {
        const double* weights = record + own_.sides[s].weights + j * own_.components;
        for (Index c = 0; c < full_.components; ++c) sums[c] += weights[c] * covariances_[s](j, c);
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
      const SideLayout& at = own_.sides[s];
      multiply(similarity, Factor<double>(record + at.weights, at.cols, 1, own_.components),
               covariances_[s], {Update::add});
    }
    double* signs = zero_vector(scratch, k);
    bool* taken = scratch->filled(candidates, false);
    auto* matches = scratch->filled<Index>(k, 0);
    for (Index c = 0; c < live(); ++c) {
      double best = -1;
      for (Index other = 0; other < candidates; ++other) {
        const double size = taken[other] ? -1 : abs(similarity(other, c));
        matches[c] = size > best ? other : matches[c];
        best = max(best, size);
      }
      taken[matches[c]] = true;
      signs[c] = similarity(matches[c], c) < 0 ? -1 : 1;
    }
    for (const SideLayout& at : own_.sides) {
      for (const Index field : {at.weights, at.loadings}) {
        for (Index j = 0; j < at.cols; ++j) {
          for (Index c = 0; c < k; ++c) {
            *out++ = signs[c] * record[field + j * own_.components + matches[c]];
          }
        }
      }
    }
  }

 private:
  static Index rank(const double* record, const Layout& layout) {
    return static_cast<Index>(min(record[layout.sides[0].rank], record[layout.sides[1].rank]));
  }

  const double* fitted_;
  const Layout& full_;
  const Layout& own_;
  std::array<Matrix<double>, 2> covariances_;  // Of each column with the full fit's scores.
};

}  // namespace cancor
