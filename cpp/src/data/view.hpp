// A table whose values are computed from other tables as they are read, and never stored.
#pragma once

#include "data/load.hpp"

namespace cancor {

class View {
 public:
  /// Fills `out`, which may be unpadded, with the selected rows and the columns from some on.
  virtual void read(const Selection& rows, Index first_row, Index first_col,
                    const Matrix<double>& out) const = 0;
  /// As `epsilon_of`.
  virtual double rounding(Index column) const = 0;

  Table table(Index rows, Index cols) const { return {this, rows, cols, 0, 0, Type::computed}; }

 protected:
  ~View() = default;
};

/// The view behind a table, if it is of that kind.
template <class Kind = View>
const Kind* view_behind(const Table& table) {
  return table.type == Type::computed
             ? dynamic_cast<const Kind*>(static_cast<const View*>(table.data))
             : nullptr;
}

/// `View::read` for any table.
void read_part(const Table& table, const Selection& rows, Index first_row, Index first_col,
               const Matrix<double>& out);

}  // namespace cancor
