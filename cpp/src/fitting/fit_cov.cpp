// The entry point for covariance matrices, which must first prove to be such.
#include "cancor/fit.hpp"
#include "fitting/batch.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

constexpr std::array<const char*, 2> matrix_names{"Sxx", "Syy"};

Matrix<double> load_matrix(Arena& arena, const Table& table, const char* name) {
  const auto values = matrix(arena, table.rows, table.cols);
  Reader(arena, table, {{table.rows}}, name).load(0, 0, values);
  Pack marks = 0.0;
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.packs(); ++j) marks += values.pack_row(i)[j] * 0.0;
  }
  for (Index i = 0; any(!(marks == 0.0)) && i < values.rows; ++i) {
    for (Index j = 0; j < values.cols; ++j) {
      if (std::isfinite(values(i, j))) continue;
      throw Error(message(name, " has a missing or infinite value (", values(i, j), ") at row ", i,
                          ", column ", j, "; every covariance must be a finite number"));
    }
  }
  return values;
}

/// Checks that the joint matrix is symmetric and positive semidefinite, up to `tolerance` in each
/// correlation.
void check_joint(const Covariances<double>& sums, double tolerance) {
  const Scratch scratch;
  const std::array starts{Index{0}, round_up(sums.within[0].rows, lanes)};
  const Index size = starts[1] + sums.within[1].rows;
  const auto joint = zeros(scratch, size, size);
  double* gain = zero_vector(scratch, size);
  for (const int s : {0, 1}) {
    const Matrix<double>& within = sums.within[s];
    double* own = gain + starts[s];
    for (Index i = 0; i < within.rows; ++i) {
      if (within(i, i) < 0) {
        throw Error(message(matrix_names[s], " has a negative variance at row ", i,
                            ", so it is no covariance matrix"));
      }
      own[i] =
          within(i, i) > 0 ? 1 / sqrt(within(i, i)) : 1e150;  // A constant can covary with nothing.
      for (Index j = 0; j < i; ++j) {
        if (abs(within(i, j) - within(j, i)) * own[i] * own[j] <= max(tolerance, 1e-10)) continue;
        throw Error(message(matrix_names[s], " is not symmetric at row ", i, ", column ", j,
                            "; pass the whole covariance matrix"));
      }
    }
    copy(within, joint.block(starts[s], starts[s], within.rows, within.cols));
  }
  copy(sums.between, joint.block(starts[1], 0, sums.between.rows, sums.between.cols));
  mirror_lower(joint);
  scale_columns(joint, gain);
  for (Index i = 0; i < size; ++i) {
    scale_row(joint, i, gain[i]);
    joint(i, i) = 1 + tolerance * static_cast<double>(size);
  }
  const auto upper = cholesky(scratch, joint, 0).upper;
  for (Index i = 0; i < size; ++i) {
    if (upper(i, i) > 0) continue;
    throw Error(message(
        i < starts[1] ? "Sxx is not" : "Sxx, Syy and Sxy together are not",
        " positive semidefinite, so they are no joint covariance of any data; compute all three "
        "from the same rows, with the same divisor, and do not round them"));
  }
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

Measured load_covariances(Arena& arena, const std::array<Table, 3>& tables, const Options& options,
                          double n) {
  Covariances<double> sums;
  sums.facts = {1, 1, n, n, std::isnan(n) ? infinity : n - 1, 1, {options.x.value, options.y.value},
                0};
  sums.between = transposed_copy(arena, load_matrix(arena, tables[2], "Sxy"));
  double rounding = epsilon_of(tables[2], 0);
  for (const int s : {0, 1}) sums.within[s] = load_matrix(arena, tables[s], matrix_names[s]);
  clear_traces_of_constants(sums);
  for (const int s : {0, 1}) {
    sums.states[s] = initial_state(arena, tables[s]);
    const double own = epsilon_of(tables[s], 0);
    rounding = max(rounding, own);
    // An error of eps in a covariance hides a direction whose length is its root.
    const double hidden = sqrt(max(own / 4, 4 * epsilon));
    for (Index j = 0; j < tables[s].cols; ++j) {
      sums.states[s](State::square, j) = sums.within[s](j, j);
      sums.states[s](State::leftover, j) = hidden * sqrt(sums.within[s](j, j));
    }
  }
  check_joint(sums, max(2 * rounding, 1e-13));
  return {sums, nullptr};
}

}  // namespace

void fit_cov(const CovarianceData& data, const Options& options, Output& output) {
  const Index p = data.xy.rows;
  const Index q = data.xy.cols;
  if (p == 0 || q == 0 || data.xx.rows != p || data.xx.cols != p || data.yy.rows != q ||
      data.yy.cols != q) {
    throw Error(message("Sxx, Syy and Sxy must be p x p, q x q and p x q, but are ", data.xx.rows,
                        " x ", data.xx.cols, ", ", data.yy.rows, " x ", data.yy.cols, " and ", p,
                        " x ", q));
  }
  if (options.solver == Solver::svd || options.x.shrinkage || options.y.shrinkage) {
    throw Error(
        "solver=\"svd\" and reg=\"auto\" need the rows themselves; use fit, or another solver and "
        "a number for reg");
  }
  if (data.n_samples < 2) {
    throw Error(message("n_samples is ", data.n_samples, ", but must be at least 2"));
  }
  const double n = std::isnan(data.n_samples) ? infinity : data.n_samples;
  const Layout layout(p, q, checked_components(options, p, q, n), 0, options.correlations_only);
  Broadcast shape;
  shape.include(data.xx.batch_shape, "Sxx");
  shape.include(data.yy.batch_shape, "Syy");
  shape.include(data.xy.batch_shape, "Sxy");
  double* records = output.allocate(shape.shape(), layout);
  const Call call(options.execution);
  const auto open = [&](Arena& arena, Index problem) {
    const std::array tables{shape.at(data.xx, problem), shape.at(data.yy, problem),
                            shape.at(data.xy, problem)};
    return Opened{nullptr,
                  arena.filled(1, load_covariances(arena, tables, options, data.n_samples))};
  };
  const auto label = [&](Index problem) { return shape.label(problem); };
  Batch{shape.count(), 0, options, layout, records, open, label}.solve_all();
}

}  // namespace cancor
