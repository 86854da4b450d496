// One side's rows, as every later stage sees them: scaled, shifted, weighted, free of confounds.
#pragma once

#include "data/rounding.hpp"
#include "linalg/partial_sums.hpp"
#include "linalg/row_reduction.hpp"

namespace cancor {

/// The sample size that weights stand for: their sum, or the count of positive ones if larger.
inline double effective_size(double weight_sum, double positive) {
  return std::max(weight_sum, positive);
}

/// The rows of a problem, with their weights.
struct Rows : Selection {
  const double* roots = nullptr;  ///< Square roots of the weights, the largest near 1; or null.
  double mass = 0;                ///< The sum of the squared roots.
  double n = 0;                   ///< The sample size that the weights stand for.
  bool repeated = true;           ///< Whether the weights are whole numbers.
  double unit = 1;                ///< The weight of a row whose root is 1.
  Index dropped = 0;              ///< Rows left out for NaN, or for a weight of 0.
  bool copies = false;            ///< As in `Observations`.

  double root(Index i) const { return roots == nullptr ? 1 : roots[i]; }
  /// The rows at some positions, with their weights.
  Rows part(Arena& arena, const Selection& positions) const;
};

/// What is known of each column: the rows of a side's `state`. All but the first are in units of
/// value * scale. The mean is (shift + offset + drift) / scale.
struct ColumnStats {
  enum Row : std::uint8_t {
    scale,     ///< A power of two that keeps squares in range.
    shift,     ///< Near the mean; subtracted before anything is summed.
    offset,    ///< The rest of the mean, where that was needed before the last pass.
    drift,     ///< The mean of what the last pass loaded.
    square,    ///< The sum of its squares; not zero unless every value was.
    rounding,  ///< The machine epsilon of the values; until it is verified, at least that.
    leftover,  ///< Rounding error from other sources, such as the removal of confounds.
    count
  };
};

/// A state with scale 1, the table's rounding, and zero elsewhere.
Matrix<double> initial_state(Arena& arena, const Table& table);

class Reader {
 public:
  Reader() = default;
  /// Reads the values as they are.
  Reader(Arena& arena, const Table& values, const Rows& selected, const char* argument);

  /// Whether the values are only scaled and shifted.
  bool is_plain() const {
    return gain == nullptr && rows.roots == nullptr && confound_basis.cols == 0;
  }

  void load(Index first_row, Index first_pack, const Block& out) const;
  /// out = (rows from `first_row` on) map
  void project(Index first_row, const Matrix<double>& map, const Matrix<double>& out,
               Part shape = Part::full) const;
  /// All rows times `map`.
  Matrix<double> projected(Arena& arena, const Matrix<double>& map, Part shape = Part::full) const;

  /// Sets the shift, and bounds the rounding, from a few rows. A constant column then loads as
  /// exactly zero.
  void guess_shift();
  /// Sets the rounding from all the values, for when a decision hangs on it.
  void verify_rounding() const;
  /// Takes the results of a pass over the rows, given as padded vectors.
  void record_pass(const double* sums, const double* squares, const double* nonzero) const;
  /// Whether the last pass was free of NaN, overflow, underflow and serious cancellation.
  bool sound() const { return in_range() && near_mean(); }
  bool in_range() const;
  bool near_mean() const;
  /// Whether a few rows seem to make up most of some sum of squares of the last pass.
  bool is_dominated() const;
  /// Makes passes until one is sound. Throws at a value that is not finite.
  void settle();
  /// A pass that fills in the drift and the squares.
  void survey() const;

  /// The rows at some positions, with a state of their own.
  Reader at(Arena& arena, const Selection& positions) const;

  /// The same rows, centred and multiplied by `column_gain`.
  Reader standardised(const Matrix<double>& known_state, const double* column_gain) const {
    Reader reader = *this;
    reader.state = known_state;
    reader.gain = column_gain;
    return reader;
  }

  Table table;
  Rows rows;
  const char* name = "";
  Matrix<double> state;
  bool settled = false;
  bool repeats_values = false;  ///< Whether some column takes few values, whose products round.
  mutable bool rounding_verified = false;
  Index later_table = 0;  ///< Bytes to a table that a later problem will read, or 0.
  const double* gain = nullptr;
  Matrix<double> confound_basis;    ///< (rows, r), orthonormal; absent when r is 0.
  Matrix<double> confound_effects;  ///< (r, cols)

 private:
  void choose_scale() const;

  double* sampled_variance_ = nullptr;  // Of the rows that the shift came from.
};

/// The columns that a pass handles at once.
inline constexpr Index band_cols = 192;

using BlockTask =
    FunctionRef<void(Index first_row, const Block& block, const Matrix<double>& sums)>;

/// As `sum_over_rows`, for sums (height, cols) in which each column needs only its own values.
Matrix<double> sum_by_column(Arena& arena, const Reader& reader, Index height, BlockTask task);

/// basis' (the reader's rows)
Matrix<double> basis_products(Arena& arena, const Reader& reader, const Matrix<double>& basis);

}  // namespace cancor
