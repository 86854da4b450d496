// Reads the caller's memory: any type, stride, alignment and byte order.
#pragma once

#include "linalg/product.hpp"

namespace cancor {

/// The rows of a table that take part: all of them in order, or those that `index` lists.
struct Selection {
  Index count = 0;
  const Index* index = nullptr;

  Index source(Index i) const { return index == nullptr ? i : index[i]; }
  /// The rows at some positions of this selection.
  Selection at(Arena& arena, const Selection& positions) const {
    if (index == nullptr) return positions;
    Index* rows = arena.take<Index>(positions.count);
    for (Index i = 0; i < positions.count; ++i) rows[i] = index[positions.source(i)];
    return {positions.count, rows};
  }
};

Matrix<double> take_rows(Arena& arena, const Matrix<double>& from, const Selection& rows);

inline const char* address(const Table& table, Index row, Index column) {
  return static_cast<const char*>(table.data) + row * table.row_stride + column * table.col_stride;
}

template <class Value>
CANCOR_INLINE double read(const char* address) {
  Value value;
  std::memcpy(static_cast<void*>(&value), address, sizeof(Value));
  return static_cast<double>(value);
}

inline Table table_of(const Matrix<double>& values) {
  return {values.data, values.rows, values.cols, values.stride * Index{sizeof(double)},
          sizeof(double)};
}

/// out = value * scale - shift, for the selected rows from `first_row` on and the columns from
/// `first_pack` on. `scale` and `shift` start at that Pack; padding comes out as -shift.
void load_block(const Table& table, const Selection& rows, Index first_row, Index first_pack,
                const Pack* scale, const Pack* shift, const Block& out);

/// out[i] = Pack `pack` of row rows[i], times `scale`: for a few rows, at no fixed cost.
template <std::size_t Count>
CANCOR_INLINE void load_few(const Table& table, const std::array<Index, Count>& rows, Index pack,
                            Pack scale, std::array<Pack, Count>& out) {
  if (table.type != Type::f64 || table.byte_swapped || table.col_stride != sizeof(double)) {
    const Pack none = 0.0;
    return load_block(table, {Count, rows.data()}, 0, pack, &scale, &none,
                      {out.data(), Count, 1, 1, Count});
  }
  const Index width = std::min(lanes, table.cols - pack * lanes);
  CANCOR_UNROLL
  for (std::size_t i = 0; i < Count; ++i) {
    out[i] = Pack::load_first<double>(address(table, rows[i], pack * lanes), width) * scale;
  }
}

/// Whether, for a map of so few columns, a copy of the rows would cost more than the arithmetic.
bool is_thin(const Table& table, Index width);
/// Where it would: out = (value * scale - shift) directions'. `out` may be unpadded.
void project_thin(const Table& table, const Selection& rows, Index first_row, const Pack* scale,
                  const Pack* shift, const Matrix<double>& directions, const Matrix<double>& out);

/// Lists the cache lines of some selected rows, moved by `offset` bytes; returns how many.
Index list_lines(const Table& table, const Selection& rows, Index first_row, Index count,
                 Index offset, std::uintptr_t* lines, Index room);

/// The selected rows as they are, from the column `first_col`, a multiple of `lanes`, on.
void load_values(const Table& table, const Selection& rows, Index first_row, Index first_col,
                 const Block& out);
Matrix<double> values_of(Arena& arena, const Table& table, const Selection& rows);

/// Takes the OR of each column's bits, its least step and its largest value, into the rows of
/// `seen`.
void scan_bits(const Block& block, const Matrix<double>& seen);

void load_column(const Table& table, const Selection& rows, Index column, double* out);
double value_at(const Table& table, Index row, Index column);

inline constexpr double half_epsilon = 0x1p-10;
inline constexpr double single_epsilon = 0x1p-23;

/// The machine epsilon of the type in which a column was held, and at least that of double.
/// Integers have half of that: they were exact until they were converted.
double epsilon_of(const Table& table, Index column);

/// Throws the error for the first infinity in a row, or else its first NaN if `nan_is_error`.
/// Says whether the row is finite.
bool check_row(const Table& table, const char* name, Index row, bool nan_is_error);

}  // namespace cancor
