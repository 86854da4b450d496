// Reduces a stream of rows to a square summary, in one pass and bounded memory.
#pragma once

#include "linalg/partial_sums.hpp"
#include "linalg/product.hpp"
#include "runtime/function_ref.hpp"

namespace cancor {

/// A tall matrix that can be produced block by block. Its columns are one or two runs, each padded
/// with zeros to whole Packs.
struct RowStream {
  Index rows;
  std::array<Index, 2> runs;
  /// Fills `out` with the rows from `first_row` on and the Packs from `first_pack` on.
  FunctionRef<void(Index first_row, Index first_pack, const Block& out)> load;
  /// Lists the cache lines that will be wanted after these rows, at most `room`; returns how many.
  FunctionRef<Index(Index first_row, Index count, std::uintptr_t* lines, Index room)> upcoming;

  Index second_run_start() const { return round_up(runs[0], lanes); }
  Index padded_cols() const { return second_run_start() + round_up(runs[1], lanes); }
};

/// Rows of the `totals` of a stream.
enum Total : std::uint8_t { column_sums, column_bits, total_count };

struct Gram {
  Matrix<double> products;  ///< a'a: the Packs on and below the diagonal.
  Matrix<double> totals;
  SummingError error;
};

Gram gram(Arena& arena, const RowStream& stream, const double* weights);

/// The same at twice the speed, from products in float32. The totals and the diagonal are in
/// float64, and the error is at least what the float32 diagonal shows against that.
Gram rough_gram(Arena& arena, const RowStream& stream, const double* weights);
/// Only the products of the second run with the first, in double or float.
template <class Real>
Matrix<double> cross_products(Arena& arena, const RowStream& stream);
/// The error that `rough_gram` expects of so many rows.
SummingError rough_gram_error(Index rows);

/// a' a, whole, for a tall matrix in memory.
Matrix<double> gram_of_rows(Arena& arena, const Matrix<double>& a);

/// The upper triangular R of a = Q R, by Householder reflections.
Matrix<double> triangular_factor(Arena& arena, const RowStream& stream);

/// Updates the triangular `factor` as if `rows` had been appended to the data.
void append_rows(const Matrix<double>& factor, const Matrix<double>& rows, Part shape = Part::full);

}  // namespace cancor
