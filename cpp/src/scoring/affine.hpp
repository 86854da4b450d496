// An affine map of a table's rows, with its coefficients read in place from a record.
#pragma once

#include "data/reader.hpp"

namespace cancor {

/// (row - centre) weights + offset. Nothing is padded; the centre and the offset may be null.
struct Affine {
  const double* centre = nullptr;
  const double* weights = nullptr;  ///< (cols, width)
  Index cols = 0;
  Index width = 0;
  const double* offset = nullptr;
};

/// An affine map, made ready for so many rows of tables that are laid out like a given one.
class Projection {
 public:
  Projection() = default;
  Projection(Arena& arena, const Affine& map, const Table& like, Index rows);

  /// Writes, or adds, the images of the selected rows from `first` on. `out` may be unpadded.
  void apply(const Table& table, const Selection& rows, Index first, const Matrix<double>& out,
             Update update) const;

  Index width() const { return map_.width; }
  /// Whether the rows are so few that one call should take them all, and use the threads itself.
  bool takes_all_rows() const { return shares_columns_ && directions_.rows == 0; }

 private:
  /// Adds the terms of some columns, from a multiple of `lanes` on, to padded sums.
  void add_band(const Table& table, const Selection& rows, Index first, Index column, Index count,
                const Matrix<double>& sums) const;

  Affine map_;
  bool shares_columns_ = false;
  // These are present only where they repay their cost.
  Matrix<double> scale_and_shift_;  // For rows that are not read in place.
  Matrix<double> directions_;       // The transpose of thin weights.
  Matrix<double> padded_;           // Large weights.
};

}  // namespace cancor
