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

 private:
  void apply_to_few(const Table& table, const Selection& rows, Index first,
                    const Matrix<double>& out, Update update) const;
  void apply_padded(const Table& table, const Selection& rows, Index first,
                    const Matrix<double>& out, Update update) const;

  Affine map_;
  // Where the rows are many and the weights large, copies in padded form repay their cost.
  Matrix<double> state_;
  Matrix<double> padded_;
};

}  // namespace cancor
