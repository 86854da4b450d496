// How a column's values were rounded, as the values themselves show it, whatever type holds them.
#pragma once

#include "data/few_rows.hpp"
#include "data/load.hpp"

namespace cancor {

/// The rows of a matrix with an entry for each column. The digits of two sets of rows together are
/// the greater of theirs, entry by entry.
struct Digits {
  enum Row : std::uint8_t {
    bits,      ///< The most significant bits that a value uses.
    places,    ///< The most binary places after the point; negative for multiples of 2.
    largest,   ///< The greatest magnitude.
    decimals,  ///< The most decimal places, or `many`.
    figures,   ///< The most significant decimal figures, or `many`.
    count
  };
  static constexpr double many = 2000;
};

/// The digits of no rows.
Matrix<double> no_digits(Arena& arena, Index cols);

/// Raises the binary digits by some rows. It stops as soon as more of them could change no
/// rounding.
void read_binary_digits(const Table& table, const Selection& rows, const Matrix<double>& digits);

/// Raises the decimal digits by a few of the rows.
void read_decimal_digits(const Table& table, const Selection& rows, const Matrix<double>& digits);

inline void read_digits(const Table& table, const Selection& rows, const Matrix<double>& digits) {
  read_binary_digits(table, rows, digits);
  read_decimal_digits(table, rows, digits);
}

/// The machine epsilon of a column's values, given that of their type; 0 if they are exact.
double rounding_of(const Matrix<double>& digits, Index column, double type_epsilon);

/// The step between a column's decimals, for values of some size; 0 if there are none to speak of.
double decimal_step(const Matrix<double>& digits, Index column, double size);

}  // namespace cancor
