// Whitened sides -> a record. Scaling and sign are decided here, for every route.
#pragma once

#include "cancor/layout.hpp"
#include "pairs/degeneracy.hpp"

namespace cancor {

/// Whether the sides' errors are within the bound whatever the pairs.
template <class T>
MaskOf<T> holds_for_any_pair(const std::array<WhitenedView<T>, 2>& sides) {
  const T allowed = max(sides[0].error.allowed, sides[1].error.allowed);
  return sides[0].error.any_pair <= allowed && sides[1].error.any_pair <= allowed;
}

/// Whether `write_pairs` reads the sides' columns and maps.
template <class T>
bool needs_vectors(const std::array<WhitenedView<T>, 2>& sides, const Layout& layout) {
  return !layout.correlations_only ||
         any(sides[0].reg > 0.0 || sides[1].reg > 0.0 || !holds_for_any_pair(sides));
}

/// Writes a side's rank, penalty, means and standard deviations.
template <class T>
void write_view_summary(const WhitenedView<T>& side, const SideLayout& at, T* record);

template <class T>
void write_counts(const SampleSize<T>& sample_size, const Layout& layout, T* record) {
  record[layout.ok] = 1.0;
  record[layout.rows_dropped] = sample_size.rows_dropped;
  record[layout.n_samples] = sample_size.n_samples;
  record[layout.test_samples] = sample_size.test_samples;
}

/// For each column of loadings, the sign that makes its largest positive.
RowVector leading_signs(const Matrix<double>& loadings);

/// Writes the record, given the product K of X's whitened scores with Y's. Returns the problems
/// that need a more careful route; their records are not to be used.
template <class T>
MaskOf<T> write_pairs(Arena& arena, const std::array<WhitenedView<T>, 2>& sides, const Matrix<T>& k,
                      const SampleSize<T>& sample_size, const Layout& layout, T* record);

}  // namespace cancor
