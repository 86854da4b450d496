#include "fitting/given_covariances.hpp"

#include <atomic>

#include "cancor/error.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/message.hpp"
#include "whitening/accuracy.hpp"

namespace cancor {
namespace {

constexpr std::array<const char*, 2> matrix_names{"Sxx", "Syy"};

Matrix<double> load_matrix(Arena& arena, const Table& table, const char* name) {
  const auto values = matrix(arena, table.rows, table.cols);
  const Reader reader(arena, table, {{table.rows}}, name);
  parallel_for(ceil_div(values.rows, 32), work_of(30, values.rows, values.cols), [&](Index task) {
    const Index first = task * 32;
    const auto band = values.middle_rows(first, std::min<Index>(32, values.rows - first));
    reader.load(first, 0, band);
    Mask finite = true;
    for (Index i = 0; i < band.rows; ++i) {
      for (Index j = 0; j < band.packs(); ++j)
        finite = finite && abs(band.pack_row(i)[j]) < infinity;
    }
    for (Index i = 0; any(!finite) && i < band.rows; ++i) {
      for (Index j = 0; j < band.cols; ++j) {
        if (std::isfinite(band(i, j))) continue;
        throw Error(message(name, " has a missing or infinite value (", band(i, j), ") at row ",
                            first + i, ", column ", j,
                            "; every covariance must be a finite number"));
      }
    }
  });
  return values;
}

/// A constant column whose mean was computed inexactly leaves a tiny variance, with correlations of
/// 1 to its like and of about eps to every other column. Those of both sides would make a false
/// pair.
void clear_traces_of_constants(const Covariances<double>& sums) {
  const Index p = sums.between.cols;
  const Index size = p + sums.between.rows;
  const auto entry = [&](Index i, Index j) -> double& {
    if ((i < p) == (j < p)) return i < p ? sums.within[0](i, j) : sums.within[1](i - p, j - p);
    return sums.between(std::max(i, j) - p, std::min(i, j));
  };
  double largest = 0;
  for (Index i = 0; i < size; ++i) largest = max(largest, entry(i, i));
  const Scratch scratch;
  bool* is_trace = scratch->take<bool>(size);
  for (Index i = 0; i < size; ++i) {
    bool rounded = false;
    bool plausible = entry(i, i) > 0 && entry(i, i) < 1e-9 * largest;
    for (Index j = 0; plausible && j < size; ++j) {
      if (j == i || !(entry(j, j) > 0)) continue;
      const double correlation = abs(entry(i, j)) / sqrt(entry(i, i)) / sqrt(entry(j, j));
      rounded |= correlation > 0 && correlation < 1e-11;
      plausible =
          correlation < 1e-11 || (abs(correlation - 1) < 1e-11 && entry(j, j) < 1e-9 * largest);
    }
    is_trace[i] = plausible && rounded;
  }
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; is_trace[i] && j < size; ++j) entry(i, j) = entry(j, i) = 0;
  }
}

/// Throws where a correlation differs from its mirror image by more than the tolerance.
void require_symmetric(const Matrix<double>& within, const double* gains, double tolerance,
                       const char* name) {
  parallel_for(within.packs(), work_of(20, within.rows, within.rows), [&](Index pack) {
    const Scratch scratch;
    const Index first = pack * lanes;
    const Index end = std::min(within.rows, first + lanes);
    const auto mirrored = transposed_copy(scratch, within.block(0, first, end, end - first));
    for (Index i = first; i < end; ++i) {
      const auto gaps =
          (as_array(within).row(i).head(i + 1) - as_array(mirrored).row(i - first).head(i + 1))
              .abs() *
          as_vector(gains, i + 1);
      if (!(gaps.maxCoeff() * gains[i] > tolerance)) continue;
      Index j = 0;
      gaps.maxCoeff(&j);
      throw Error(message(name, " is not symmetric at row ", i, ", column ", j,
                          "; pass the whole covariance matrix"));
    }
  });
}

bool is_bounded(const Matrix<double>& products, const double* row_gains, const double* col_gains) {
  std::atomic<bool> bounded = true;
  for_each_row(products, [&](Index i) {
    const double largest =
        (as_array(products).row(i).abs() * as_vector(col_gains, products.cols)).maxCoeff();
    if (largest * row_gains[i] > 2) bounded = false;
  });
  return bounded;
}

}  // namespace

GivenCovariances::GivenCovariances(Arena& arena, const std::array<Table, 3>& tables,
                                   double n_samples) {
  const double dimension = std::isnan(n_samples) ? infinity : n_samples - 1;
  sums.sample_size = {1, 1, n_samples, n_samples, dimension, 1, {0, 0}, 0};
  sums.between = transposed_copy(arena, load_matrix(arena, tables[2], "Sxy"));
  for (const int s : {0, 1}) sums.within[s] = load_matrix(arena, tables[s], matrix_names[s]);
  clear_traces_of_constants(sums);
  gains_ = zeros(arena, 2, std::max(tables[0].cols, tables[1].cols));
  tolerance_ = max(2 * epsilon_of(tables[2], 0), 1e-13);
  for (const int s : {0, 1}) {
    sums.states[s] = initial_state(arena, tables[s]);
    const double rounding = epsilon_of(tables[s], 0);
    tolerance_ = max(tolerance_, 2 * rounding);
    // The errors of the covariances hide a direction whose squared length is their norm.
    const Index cols = tables[s].cols;
    const double hidden = sqrt(max(rounding / 2 * sqrt(work_of(cols)), product_error(cols)));
    for (Index j = 0; j < tables[s].cols; ++j) {
      const double variance = sums.within[s](j, j);
      if (variance < 0) {
        throw Error(message(matrix_names[s], " has a negative variance at row ", j,
                            ", so it is no covariance matrix"));
      }
      sums.states[s](ColumnStats::square, j) = variance;
      sums.states[s](ColumnStats::leftover, j) = hidden * sqrt(variance);
      gains_(s, j) =
          variance > 0 ? 1 / sqrt(variance) : 1e150;  // A constant covaries with nothing.
    }
  }
  for (const int s : {0, 1}) {
    require_symmetric(sums.within[s], gains_.row(s), max(tolerance_, 1e-10), matrix_names[s]);
  }
}

bool GivenCovariances::bounded() const {
  return is_bounded(sums.within[0], gains_.row(0), gains_.row(0)) &&
         is_bounded(sums.within[1], gains_.row(1), gains_.row(1)) &&
         is_bounded(sums.between, gains_.row(1), gains_.row(0));
}

void GivenCovariances::require_semidefinite() const {
  const Scratch scratch;
  const Index p = sums.between.cols;
  const Index q = sums.between.rows;
  const Index start = round_up(p, lanes);
  const auto joint = zeros(scratch, start + q, start + q);
  transpose(sums.between, joint.block(0, start, p, q));
  double* gains = zero_vector(scratch, joint.cols);
  std::copy_n(gains_.row(0), p, gains);
  std::copy_n(gains_.row(1), q, gains + start);
  for_each_row(joint, [&](Index i) {
    const auto row = joint.middle_rows(i, 1);
    if (i < p) copy(sums.within[0].middle_rows(i, 1), row);
    if (i >= start) copy(sums.within[1].middle_rows(i - start, 1), row.block(0, start, 1, q));
    scale_columns(row, gains);
    scale_row(row, 0, gains[i]);
    joint(i, i) = 1 + tolerance_ * work_of(joint.rows);
  });
  factorise_in_place(joint);
  for (Index i = 0; i < joint.rows; ++i) {
    if (joint(i, i) > 0) continue;
    throw Error(message(
        i < start ? "Sxx is not" : "Sxx, Syy and Sxy together are not",
        " positive semidefinite, so they are no joint covariance of any data; compute all three "
        "from the same rows, with the same divisor, and do not round them"));
  }
}

}  // namespace cancor
