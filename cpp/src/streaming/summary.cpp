#include "streaming/summary.hpp"

#include "fitting/routes.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/message.hpp"
#include "streaming/chunk.hpp"

namespace cancor {
namespace {

/// 2^exponent, for a difference of exponents that may be infinite or undefined.
double power_of_two(double exponent) {
  return std::isfinite(exponent)
             ? std::ldexp(1.0, static_cast<int>(std::clamp(exponent, -1100.0, 1020.0)))
             : 1;
}

}  // namespace

Moments::Summary::Summary(Index p, Index q)
    : cols{p, q},
      exponents_(storage_.filled(width(), -infinity)),
      epsilons_(storage_.filled(width(), 0.0)),
      scatter_{0, zeros(storage_, 2, width()), {}},
      factor_{0, zeros(storage_, 2, width()), {}} {}

void Moments::Summary::reserve(Portion& portion) {
  if (portion.values.rows == 0) portion.values = zeros(storage_, width(), width());
}

void Moments::Summary::require_columns(Index p, Index q) const {
  if (p == cols[0] && q == cols[1]) return;
  throw Error(message("X and Y have ", p, " and ", q, " columns, but these Moments hold ", cols[0],
                      " and ", cols[1], "; every chunk needs the same columns"));
}

Rows Moments::Summary::rows() const {
  const double mass = scatter_.mass + factor_.mass;
  return {{static_cast<Index>(rows_)},      nullptr,        mass,
          effective_size(mass, rows_),      whole_weights_, 1,
          static_cast<Index>(rows_dropped_)};
}

void Moments::Summary::raise_exponents(const double* needed) {
  const Scratch scratch;
  double* factors = zero_vector(scratch, width());
  bool changed = false;
  for (Index j = 0; j < width(); ++j) {
    factors[j] = needed[j] > exponents_[j] ? power_of_two(exponents_[j] - needed[j]) : 1;
    changed |= factors[j] != 1;
    exponents_[j] = max(exponents_[j], needed[j]);
  }
  if (!changed) return;
  rescale(scatter_, factors, true);
  rescale(factor_, factors, false);
}

bool Moments::Summary::try_scatter(const Portion& portion, double additions, double cancellation) {
  const Scratch scratch;
  const Union both(scratch, scatter_, portion);
  const auto add_to = [&](const Matrix<double>& target, Index first) {
    for (Index i = 0; i < target.rows; ++i) {
      const auto row = target.left(i + 1);
      add_row(row, i, 1.0, portion.values.block(first, first, target.rows, i + 1), i);
      add_row(row, i, both.gap(0, first + i), both.gap.block(0, first, 1, i + 1), 0);
    }
  };
  // Adding rows raises the inverse correlation matrix by at most the growth of the diagonal.
  double growth = scatter_.mass > 0 ? 1 : infinity;
  for (Index j = 0; scatter_.mass > 0 && j < width(); ++j) {
    const double added = portion.values(j, j) + both.gap(0, j) * both.gap(0, j);
    if (added > 0) growth = max(growth, 1 + added / scatter_.values(j, j));
  }
  const double limit =
      accurate_limit / cancellation / sqrt(max((additions_ + additions) / 200, 1.0));
  double bound = bound_ * growth;
  if (!(bound <= limit)) {
    bound = 1;
    for (const int s : {0, 1}) {
      const auto trial = zeros(scratch, cols[s], cols[s]);
      if (scatter_.mass > 0) {
        copy(scatter_.values.block(start(s), start(s), cols[s], cols[s]), trial);
      }
      add_to(trial, start(s));
      to_correlations(scratch, trial);
      const auto factors = cholesky(scratch, trial, 0);
      bound = max(bound, magnification(factors.inverse, sum_of_squares(factors.inverse), limit));
      if (!has_all_pivots(factors.upper) || !(bound <= limit)) return false;
    }
  }
  reserve(scatter_);
  add_to(scatter_.values, 0);
  copy(both.mean, scatter_.mean);
  scatter_.mass += portion.mass;
  additions_ += additions;
  bound_ = bound;
  return true;
}

// A stream of short chunks starts in the factor, since none alone has full rank. Each time that
// its rows double, the factor gets a chance to become the scatter matrix, which is far faster.
bool Moments::Summary::promote(const Portion& factor, double new_rows) {
  const double wanted = 1.25 * work_of(std::max(cols[0], cols[1]) + 2);
  if (scatter_.mass > 0 || rows_ == 0 || rows_ + new_rows < wanted ||
      std::ilogb((rows_ + new_rows) / wanted) == std::ilogb(rows_ / wanted)) {
    return false;
  }
  const Scratch scratch;
  const auto products =
      cross_product(scratch, factor.values, factor.values,
                    {.left = Part::lower, .right = Part::upper, .result = Part::lower});
  if (!try_scatter({factor.mass, factor.mean, products}, 1, 1)) return false;
  factor_.mass = 0;
  return true;
}

void Moments::Summary::replace_factor(const Portion& factor) {
  if (factor.mass == factor_.mass && factor.values.data == factor_.values.data) return;
  reserve(factor_);
  copy(factor.values, factor_.values);
  copy(factor.mean, factor_.mean);
  factor_.mass = factor.mass;
}

void Moments::Summary::add(const Sample& sample, bool drop_missing) {
  const Scratch scratch;
  const Rows rows = select_rows(scratch, sample, drop_missing);
  if (rows.count == 0) {
    rows_dropped_ += static_cast<double>(rows.dropped);
    return;
  }
  if (rows.unit < 1e-100 || rows.unit > 1e100) {
    throw Error("sample_weight for Moments must be between 1e-100 and 1e100; rescale it");
  }
  std::array readers{Reader(scratch, sample.sides[0], rows, side_names[0]),
                     Reader(scratch, sample.sides[1], rows, side_names[1])};
  for (const Reader& reader : readers) reader.guess_shift();
  const auto sums = measure(scratch, readers[0], &readers[1], facts_of(rows));
  const auto state = zeros(scratch, State::count, width());
  for (const int s : {0, 1}) copy(sums.states[s], state.block(0, start(s), State::count, cols[s]));

  double* needed = scratch->filled(width(), -infinity);
  double cancellation = 1;
  for_each_column([&](Index /*unused*/, Index j) {
    const double square = state(State::square, j);
    const double drift = state(State::drift, j);
    const double size = abs(state(State::shift, j) + drift) + sqrt(square / rows.mass);
    if (size > 0) {
      needed[j] = std::min(std::ilogb(size) - std::ilogb(state(State::scale, j)) + 1, 1022);
    }
    if (square > 0) {
      cancellation = max(cancellation, square / max(square - rows.mass * drift * drift, 0.0));
    }
  });
  raise_exponents(needed);

  Portion chunk{rows.mass * rows.unit, zeros(scratch, 2, width()),
                matrix(scratch, width(), width())};
  double* gains = zero_vector(scratch, width());
  for_each_column([&](Index /*unused*/, Index j) {
    const double factor = power_of_two(-exponents_[j] - std::ilogb(state(State::scale, j)));
    chunk.mean(0, j) = state(State::shift, j) * factor;
    chunk.mean(1, j) = state(State::drift, j) * factor;
    gains[j] = factor * sqrt(rows.unit);
  });
  const auto place = [&](const Matrix<double>& products, int row_side, int col_side) {
    const Pack* drift = sums.states[col_side].pack_row(State::drift);
    const Pack* gain = reinterpret_cast<const Pack*>(gains + start(col_side));
    for_each_row(products, [&](Index i) {
      const Index row = start(row_side) + i;
      const Pack total = rows.mass * state(State::drift, row);
      Pack* out = chunk.values.pack_row(row) + start(col_side) / lanes;
      for (Index j = 0; j < (row_side == col_side ? i / lanes + 1 : products.packs()); ++j) {
        out[j] = (products.pack_row(i)[j] - total * drift[j]) * gains[row] * gain[j];
      }
    });
  };
  place(sums.within[0], 0, 0);
  fill_zero(chunk.values.middle_rows(cols[0], start(1) - cols[0]));
  place(sums.between, 1, 0);
  place(sums.within[1], 1, 1);

  const bool enough = rows_ + work_of(rows.count) > work_of(std::max(cols[0], cols[1]));
  if (!enough || !try_scatter(chunk, 1, cancellation * sums.facts.error_growth)) {
    chunk.values = chunk_as_rows(scratch, sums, readers, gains);
    const Portion factor = extended(scratch, factor_, chunk);
    if (!promote(factor, work_of(rows.count))) replace_factor(factor);
  }
  rows_ += static_cast<double>(rows.count);
  rows_dropped_ += static_cast<double>(rows.dropped);
  whole_weights_ &= rows.repeated;
  for (Index j = 0; j < width(); ++j) epsilons_[j] = max(epsilons_[j], state(State::rounding, j));
}

void Moments::Summary::add(const Summary& other) {
  require_columns(other.cols[0], other.cols[1]);
  raise_exponents(other.exponents_);
  const Scratch scratch;
  double* factors = zero_vector(scratch, width());
  for (Index j = 0; j < width(); ++j) {
    factors[j] = power_of_two(other.exponents_[j] - exponents_[j]);
  }
  const Portion scatter = rescaled(scratch, other.scatter_, factors, true);
  // Everything that can fail comes before the first change.
  Portion factor = extended(scratch, factor_, rescaled(scratch, other.factor_, factors, false));
  if (factor.mass > 0) reserve(factor_);
  if (scatter.mass > 0 && !try_scatter(scatter, other.additions_, 1)) {
    factor = extended(scratch, factor, as_rows(scratch, scatter));
  }
  if (factor.mass > 0) replace_factor(factor);
  rows_ += other.rows_;
  rows_dropped_ += other.rows_dropped_;
  whole_weights_ &= other.whole_weights_;
  for (Index j = 0; j < width(); ++j) epsilons_[j] = max(epsilons_[j], other.epsilons_[j]);
}

void Moments::Summary::solve(const Options& options, const Layout& layout, double* record) const {
  const Scratch scratch;
  Facts<double> facts = facts_of(rows());
  facts.reg = {options.x.value, options.y.value};
  const auto state = zeros(scratch, State::count, width());
  std::fill_n(state.row(State::scale), round_up(width(), lanes), 1.0);
  for (Index j = 0; j < width(); ++j) state(State::scale, j) = power_of_two(-exponents_[j]);
  std::copy_n(epsilons_, width(), state.row(State::rounding));
  const std::array states{state.left(cols[0]), state.block(0, start(1), State::count, cols[1])};

  if (factor_.mass == 0) {
    const Scratch attempt;
    const auto values = copied(attempt, scatter_.values);
    copy(scatter_.mean, state.middle_rows(State::shift, 2));
    for (Index j = 0; j < width(); ++j) state(State::square, j) = values(j, j);
    const Covariances<double> sums{
        states,
        {values.block(0, 0, cols[0], cols[0]), values.block(start(1), start(1), cols[1], cols[1])},
        values.block(start(1), 0, cols[1], cols[0]),
        facts};
    if (solved_by_cholesky(attempt, {sums, nullptr}, correlate<double>(attempt, sums), options,
                           layout, record)) {
      return;
    }
  }

  const Portion all = extended(scratch, factor_, as_rows(scratch, scatter_));
  const auto factor = copied(scratch, all.values);
  copy(all.mean, state.middle_rows(State::shift, 2));
  column_dots(factor, factor, state.row(State::square));
  const std::array columns{describe(scratch, states[0], facts),
                           describe(scratch, states[1], facts)};
  for (const int s : {0, 1}) {
    scale_columns(factor.block(0, start(s), width(), cols[s]), columns[s].gain);
  }
  solve_factor(scratch, factor, columns, facts, options, layout, record);
}

}  // namespace cancor
