#pragma once

#include <memory>
#include <vector>

#include "cancor/fit.hpp"

namespace cancor {

/// A summary of any number of rows, from which they can be fitted as accurately as in one piece.
/// A call that throws leaves it unchanged. Calls that change it must not overlap with others.
class CANCOR_API Moments {
 public:
  /// The summary as plain arrays, for storage; d = p + q. Values are in units of 2^exponent.
  /// Well-conditioned rows are kept as a scatter matrix, the others as a triangular factor.
  struct Snapshot {
    Index p = 0;
    Index q = 0;
    double rows = 0;
    double rows_dropped = 0;
    bool whole_weights = true;
    double additions = 0;           ///< Chunks summed into the scatter matrix.
    std::vector<double> exponents;  ///< (d)
    std::vector<double> epsilons;   ///< (d)
    std::vector<double> masses;     ///< (2): the weight in the scatter matrix, and in the factor.
    std::vector<double> means;      ///< (2, 2, d): for each of those, a mean and its remainder.
    std::vector<double> scatter;    ///< (d, d), or empty.
    std::vector<double> factor;     ///< (d, d), or empty.
    /// (5, d): the most significant bits, binary places, magnitude, decimal places and decimal
    /// figures among each column's values. If empty, they are taken to fill their type.
    std::vector<double> digits;
    /// (2, p, p) or empty: a matrix T and its inverse, if the scatter matrix is that of X T.
    std::vector<double> x_basis;
    std::vector<double> y_basis;
  };

  Moments();
  explicit Moments(const Snapshot& snapshot);
  Moments(Moments&&) noexcept;
  Moments& operator=(Moments&&) noexcept;
  ~Moments();

  /// Adds rows, with their weights. Of the options, `drop_missing` and `execution` apply.
  void update(const Data& data, const Options& options = {});
  void merge(const Moments& other, const Execution& execution = {});
  /// Multiplies the weight of all rows so far.
  void forget(double factor);
  void fit(const Options& options, Output& output) const;

  double n_samples() const;
  /// The rows that have been given, whether they were used or dropped.
  double rows_seen() const;
  /// What this would be had all those rows been dropped.
  Moments all_dropped() const;
  Snapshot snapshot() const;

 private:
  class Summary;
  std::unique_ptr<Summary> summary_;  // Null until the columns are known.
};

}  // namespace cancor
