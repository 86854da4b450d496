// A fitted problem is one flat record of doubles; a batch is an array of records.
#pragma once

#include <algorithm>
#include <array>

#include "cancor/table.hpp"

namespace cancor {

/// The fields that only some models have.
struct Extras {
  bool cross_loadings = false;  ///< Stored, where they do not follow from the other fields.
  bool sparse = false;
  Index sets = 0;                        ///< Their count, in a fit of several sets.
  std::array<Index, 2> kernel_inputs{};  ///< The columns behind a side that is a kernel's features.

  bool operator==(const Extras&) const = default;
};

/// Offsets of one side's fields. Matrices are row-major.
struct SideLayout {
  Index cols = 0;
  Index rank = 0;
  Index reg = 0;
  Index scaled = 0;            ///< 1 if the penalty applies to standardised columns.
  Index mean = 0;              ///< (cols)
  Index std = 0;               ///< (cols); 0 for a constant column.
  Index weights = 0;           ///< (cols, k)
  Index loadings = 0;          ///< (cols, k)
  Index coupling = 0;          ///< (k); what `cross_loadings` needs besides the above.
  Index confound_effects = 0;  ///< (confounds, cols); regression coefficients.
  Index cross_loadings = 0;    ///< (cols, k), among the extras.
  Index sparse_weights = 0;  ///< (cols, k), likewise: for what earlier scores leave of the columns.

  bool operator==(const SideLayout&) const = default;
};

/// Offsets of what turns a side's inputs into a kernel's features.
struct KernelLayout {
  Index parameters = 0;  ///< (3): the kind, gamma and the degree.
  Index scaling = 0;     ///< (2, inputs): the means, and the inverse standard deviations.
  Index landmarks = 0;   ///< (features, inputs), standardised.
  Index map = 0;         ///< (features, features)

  bool operator==(const KernelLayout&) const = default;
};

/// Offsets of the fields of a record.
struct Layout {
  Layout() = default;

  Layout(Index p, Index q, Index k, Index confound_count = 0, bool only_correlations = false,
         const Extras& more = {})
      : components(k),
        confounds(confound_count),
        correlations_only(only_correlations),
        extras(more) {
    const auto take = [this](Index count) { return (size += count) - count; };
    correlations = take(k);
    penalized_correlations = take(k);
    ok = take(1);
    n_samples = take(1);
    test_samples = take(1);
    rows_dropped = take(1);
    spectrum = take(std::min(p, q));
    confound_mean = take(confounds);
    const auto side = [&](Index cols) {
      return SideLayout{
          cols,       take(1),        take(1),        take(1), take(cols),
          take(cols), take(cols * k), take(cols * k), take(k), take(confounds * cols)};
    };
    sides = {side(p), side(q)};
    for (SideLayout& at : sides) {
      if (extras.cross_loadings) at.cross_loadings = take(at.cols * k);
      if (extras.sparse) at.sparse_weights = take(at.cols * k);
    }
    inputs = sides;
    for (const int s : {0, 1}) {
      const Index cols = extras.kernel_inputs[s];
      if (cols == 0) continue;
      SideLayout& at = inputs[s];
      kernels[s] = {take(3), take(2 * cols), take(at.cols * cols), take(at.cols * at.cols)};
      at = {cols,          at.rank, at.reg,         at.scaled, take(cols),
            take(cols),    0,       take(cols * k), 0,         take(confounds * cols),
            take(cols * k)};
    }
    if (extras.sets > 0) {
      sets = take(3 * extras.sets);
      pairwise = take(k * extras.sets * extras.sets);
    }
    stride = correlations_only ? k : size;
  }

  Index components = 0;
  Index confounds = 0;
  bool correlations_only = false;
  Extras extras;
  Index size = 0;    ///< Doubles in a whole record.
  Index stride = 0;  ///< Doubles that the caller stores for each problem.

  Index correlations = 0;            ///< (k)
  Index penalized_correlations = 0;  ///< (k)
  Index ok = 0;
  Index n_samples = 0;     ///< NaN if unknown.
  Index test_samples = 0;  ///< n less the confounds' rank; NaN where parametric tests are invalid.
  Index rows_dropped = 0;  ///< For NaN, or for a weight of 0.
  Index spectrum = 0;      ///< (min(p, q)); every correlation, for the tests. 0 under ridge.
  Index confound_mean = 0;
  std::array<SideLayout, 2> sides{};   ///< X, then Y.
  std::array<SideLayout, 2> inputs{};  ///< The same, but for the columns behind any kernel.
  std::array<KernelLayout, 2> kernels{};
  Index sets = 0;      ///< (m, 3): each set's count of columns, rank and penalty.
  Index pairwise = 0;  ///< (k, m, m): the correlations of the sets' scores.

  bool operator==(const Layout&) const = default;
};

}  // namespace cancor
