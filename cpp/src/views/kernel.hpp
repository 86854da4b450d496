// Nyström features: a row's kernel with some landmark rows, times the inverse root of their own.
#pragma once

#include "cancor/layout.hpp"
#include "cancor/options.hpp"
#include "data/reader.hpp"
#include "data/view.hpp"

namespace cancor {

class KernelFeatures final : public View {
 public:
  /// Chooses the landmarks among some rows, and drops those that add nothing.
  KernelFeatures(Arena& arena, const Table& table, const char* name, const Rows& rows,
                 const Features& wanted);
  /// As a record holds them. Without its map, it gives the kernel's own values.
  KernelFeatures(Arena& arena, const Table& table, const double* record, const Layout& layout,
                 int side, bool mapped);

  void read(const Selection& rows, Index first_row, Index first_col,
            const Matrix<double>& out) const override;
  double rounding(Index /*column*/) const override { return epsilon; }

  const Table& input() const { return input_; }
  Index count() const { return landmarks_.cols; }
  const Matrix<double>& map() const { return map_; }
  /// The table of the kernel's values, before the map.
  Table own_values(Arena& arena) const {
    KernelFeatures* unmapped = arena.filled(1, *this);
    unmapped->map_ = {};
    return unmapped->table(input_.rows, count());
  }
  void write(const Layout& layout, int side, double* record) const;

 private:
  Matrix<double> standardised(Arena& arena, const Selection& rows, Index first, Index count) const;
  /// Of standardised rows with the first landmarks.
  Matrix<double> kernel(Arena& arena, const Matrix<double>& rows, Index first, Index count) const;
  void take_landmarks(Arena& arena, const Matrix<double>& rows);

  Table input_;
  Kernel kind_;
  double gamma_;
  double degree_;
  Matrix<double> scaling_;     // Each column's mean, then the inverse of its deviation.
  Matrix<double> landmarks_;   // Standardised, one in each column.
  double* squares_ = nullptr;  // Of their lengths.
  Matrix<double> map_;         // Upper triangular.
};

/// The most features that a side can have.
Index most_features(const Features& wanted, Index rows);

}  // namespace cancor
