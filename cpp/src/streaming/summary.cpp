#include "streaming/summary.hpp"

#include "fitting/routes.hpp"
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
      factors_(storage_.filled(round_up(width(), lanes), 1.0)),
      epsilons_(storage_.filled(width(), 0.0)),
      digits_(no_digits(storage_, width())),
      scatter_{{0, zeros(storage_, 2, width()), {}}},
      factor_{0, zeros(storage_, 2, width()), {}} {}

void Moments::Summary::reserve(RowSummary& portion) {
  if (portion.values.rows == 0) portion.values = zeros(storage_, width(), width());
}

void Moments::Summary::require_columns(Index p, Index q) const {
  if (p == cols[0] && q == cols[1]) return;
  throw Error(message("X and Y have ", p, " and ", q, " columns, but these Moments hold ", cols[0],
                      " and ", cols[1], "; every chunk needs the same columns"));
}

Rows Moments::Summary::rows() const {
  const double mass = scatter_.portion.mass + factor_.mass;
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
    if (!(needed[j] > exponents_[j])) continue;
    exponents_[j] = needed[j];
    factors_[j] = power_of_two(-needed[j]);
  }
  if (!changed) return;
  rescale(scatter_.portion, factors, true);
  rescale(factor_, factors, false);
}

RowSummary Moments::Summary::all_rows(Arena& arena) const {
  return extended(arena, factor_, as_rows(arena, scatter_, frame()));
}

void Moments::Summary::replace(const RowSummary& factor, const Scatter* scatter) {
  const auto assign = [](RowSummary& to, const RowSummary& from) {
    to.mass = from.mass;
    if (from.mass == 0) return;
    copy(from.values, to.values);
    copy(from.mean, to.mean);
  };
  if (factor.mass > 0) reserve(factor_);
  if (scatter != nullptr) reserve(scatter_.portion);
  for (int s = 0; scatter != nullptr && s < 2; ++s) {
    if (scatter->bases[s] == nullptr || basis_room_[s].to_columns.rows > 0) continue;
    basis_room_[s] = {matrix(storage_, cols[s], cols[s]), matrix(storage_, cols[s], cols[s])};
  }
  assign(factor_, factor);
  if (scatter == nullptr) return;
  assign(scatter_.portion, scatter->portion);
  scatter_ = {scatter_.portion, {}, scatter->additions, 1, 1, scatter->error};
  for (const int s : {0, 1}) {
    if (scatter->bases[s] == nullptr) continue;
    copy(scatter->bases[s]->from_columns, basis_room_[s].from_columns);
    copy(scatter->bases[s]->to_columns, basis_room_[s].to_columns);
    scatter_.bases[s] = &basis_room_[s];
  }
}

// A stream of short chunks starts in the factor, since none alone has full rank.
void Moments::Summary::keep_factor(const RowSummary& factor, double new_rows) {
  const double wanted = 1.25 * work_of(std::max(cols[0], cols[1]) + 2);
  const bool doubles = rows_ > 0 && rows_ + new_rows >= wanted &&
                       std::ilogb((rows_ + new_rows) / wanted) > std::ilogb(rows_ / wanted);
  if (!doubles) return replace(factor, nullptr);
  const Scratch scratch;
  const RowSummary all = extended(scratch, factor, as_rows(scratch, scatter_, frame()));
  const auto in_bases = [&](const Bases& bases) {
    return scatter_of(scratch, all, bases, frame());
  };
  const auto scatter = conditioned(scratch, in_bases({}), frame(), in_bases);
  replace(scatter ? RowSummary{} : factor, scatter ? &*scatter : nullptr);
}

void Moments::Summary::add(const Observations& sample, bool drop_missing) {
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
  Bases bases = scatter_.bases;
  for (const int s : {0, 1}) {
    readers[s].rounding_verified = true;  // It is judged on all the chunks together.
    readers[s].guess_shift();
    const AccuracyNeed demand{.tolerance = default_tolerance / 2, .for_any_pair = true};
    if (rows_ == 0) bases[s] = foresee_basis(scratch, readers[s], cols[0] + cols[1], demand);
  }
  Chunk chunk(scratch, readers, bases);
  const auto count = static_cast<double>(rows.count);
  const auto digits = copied(scratch, digits_);
  for (const int s : {0, 1}) {
    const Table& table = sample.sides[s];
    read_binary_digits(table, rows, frame().part(digits, s));
    if (rows_ == 0 || std::ilogb(rows_ + count) > std::ilogb(rows_)) {
      read_decimal_digits(table, rows, frame().part(digits, s));
    }
  }
  // Some column's size is always near a power of two, and rescaling is a pass over the sums.
  double* needed = chunk.exponents(scratch);
  for (Index j = 0; j < width(); ++j)
    needed[j] = needed[j] > exponents_[j] + 4 ? needed[j] : -infinity;
  raise_exponents(needed);

  const Scatter scatter = chunk.scatter(scratch, frame());
  if (!try_adding(scatter_, scatter, frame())) {
    const auto in_bases = [&](const Bases& other) {
      return chunk.scatter_in(scratch, other, frame());
    };
    // A new scatter matrix costs as much as a QR of about that many rows.
    const bool worth_it = rows.count > (rows_ == 0 ? 1 : 2) * std::max(cols[0], cols[1]);
    const auto fresh = worth_it ? conditioned(scratch, scatter, frame(), in_bases) : std::nullopt;
    if (fresh) {
      replace(all_rows(scratch), &*fresh);
    } else {
      keep_factor(extended(scratch, factor_, chunk.rows(scratch, frame())), count);
    }
  }
  rows_ += count;
  rows_dropped_ += static_cast<double>(rows.dropped);
  whole_weights_ &= rows.repeated;
  copy(digits, digits_);
  for (const int s : {0, 1}) {
    double* epsilons = epsilons_ + start(s);
    for (Index j = 0; j < cols[s]; ++j)
      epsilons[j] = max(epsilons[j], epsilon_of(sample.sides[s], j));
  }
}

void Moments::Summary::add(const Summary& other) {
  require_columns(other.cols[0], other.cols[1]);
  raise_exponents(other.exponents_);
  const Scratch scratch;
  double* factors = zero_vector(scratch, width());
  for (Index j = 0; j < width(); ++j) {
    factors[j] = power_of_two(other.exponents_[j] - exponents_[j]);
  }
  Scatter scatter = other.scatter_;
  scatter.portion = rescaled(scratch, scatter.portion, factors, true);
  // Everything that can fail comes before the first change.
  const RowSummary factor =
      extended(scratch, factor_, rescaled(scratch, other.factor_, factors, false));
  if (factor.mass > 0) reserve(factor_);
  if (scatter.portion.mass == 0 || try_adding(scatter_, scatter, frame())) {
    replace(factor, nullptr);
  } else if (scatter_.portion.mass == 0) {
    replace(factor, &scatter);
  } else {
    replace(extended(scratch, factor, as_rows(scratch, scatter, frame())), nullptr);
  }
  rows_ += other.rows_;
  rows_dropped_ += other.rows_dropped_;
  whole_weights_ &= other.whole_weights_;
  for (Index j = 0; j < width(); ++j) {
    epsilons_[j] = max(epsilons_[j], other.epsilons_[j]);
    for (Index i = 0; i < Digits::count; ++i)
      digits_(i, j) = max(digits_(i, j), other.digits_(i, j));
  }
}

void Moments::Summary::solve(const Options& options, const Layout& layout, double* record) const {
  const Scratch scratch;
  SampleSize<double> sample_size = sample_size_of(rows());
  sample_size.reg = {options.x.value, options.y.value};
  const auto state = zeros(scratch, ColumnStats::count, width());
  std::copy_n(factors_, round_up(width(), lanes), state.row(ColumnStats::scale));
  for (Index j = 0; j < width(); ++j)
    state(ColumnStats::rounding, j) = rounding_of(digits_, j, epsilons_[j]);
  const std::array states{frame().part(state, 0), frame().part(state, 1)};
  const std::array evidence{RankEvidence{.digits = frame().part(digits_, 0)},
                            RankEvidence{.digits = frame().part(digits_, 1)}};

  if (factor_.mass == 0 && !any(scatter_.bases)) {
    const Scratch attempt;
    const auto values = copied(attempt, scatter_.portion.values);
    copy(scatter_.portion.mean, state.middle_rows(ColumnStats::shift, 2));
    for (Index j = 0; j < width(); ++j) state(ColumnStats::square, j) = values(j, j);
    const Covariances<double> sums{states,
                                   {frame().within(values, 0), frame().within(values, 1)},
                                   values.block(start(1), 0, cols[1], cols[0]),
                                   sample_size};
    if (solve_measured(attempt, {sums, evidence}, options, layout, record)) return;
  }

  const RowSummary all = all_rows(scratch);
  const auto factor = copied(scratch, all.values);
  copy(all.mean, state.middle_rows(ColumnStats::shift, 2));
  column_dots(factor, factor, state.row(ColumnStats::square));
  const std::array columns{describe(scratch, states[0], sample_size),
                           describe(scratch, states[1], sample_size)};
  for (const int s : {0, 1}) scale_columns(frame().part(factor, s), columns[s].gain);
  Whitener whitener(scratch, factor, columns, sample_size, evidence, {scaled_sides(options)});
  solve_whitened(scratch, whitener, layout, record);
}

}  // namespace cancor
