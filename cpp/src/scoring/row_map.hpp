// What a record does to new rows: scores, predictions and reconstructions are all such maps.
#pragma once

#include "cancor/layout.hpp"
#include "scoring/affine.hpp"
#include "views/views.hpp"

namespace cancor {

/// second(first(row)) + confounds(its confounds). The last two are absent if they have no columns.
struct RowMap {
  Affine first;
  Affine second{};
  Affine confounds{};
  /// The side of a record whose views come first, if the input is its rows.
  const double* record = nullptr;
  const Layout* layout = nullptr;
  int side = 0;
  bool takes_features = true;  ///< Or else a kernel's own values.

  Index width() const { return second.cols > 0 ? second.width : first.width; }
};

/// A side that holds several sets has k scores for each.
inline Index score_count(const Layout& layout, int side) {
  return layout.components * (side == 1 ? std::max<Index>(layout.extras.sets - 1, 1) : 1);
}

/// From the rows of one side to their scores.
RowMap scoring_map(Arena& arena, const double* record, const Layout& layout, int side);

/// A map, applied to some rows of a table.
class MappedRows {
 public:
  MappedRows(Arena& arena, const RowMap& map, const Table& table, const char* name,
             const Table& confounds, const Selection& rows, bool fills = false);

  /// Fills `out`, which may be unpadded, from row `first` on. Throws at a row that holds an
  /// infinity, or NaN if that is an error.
  void fill(Index first, const Matrix<double>& out, bool nan_is_error) const;
  /// The same for all rows, on every thread.
  void fill_all(const Matrix<double>& out, bool nan_is_error) const;

 private:
  Table inputs_;
  Table table_;  // What the map reads.
  const char* name_;
  Table confounds_;
  Selection rows_;
  Projection first_;
  Projection second_;
  Projection of_confounds_;
};

/// The scores (n, k) of one side of a sample.
Matrix<double> scores_of(Arena& arena, const double* record, const Layout& layout,
                         const Observations& sample, int side);

}  // namespace cancor
