#include "streaming/scatter.hpp"

#include "linalg/cholesky.hpp"
#include "whitening/accuracy.hpp"

namespace cancor {
namespace {

const Basis* in_frame(Arena& arena, const Basis* basis, const Frame& frame, int side) {
  return basis == nullptr ? nullptr : rescaled(arena, *basis, frame.factors + frame.start(side));
}

double tolerance_of(double additions, const Scatter& latest) {
  return default_tolerance / latest.cancellation /
         max(error_growth(additions, latest.growth), latest.growth);
}

/// The error that one side's products would leave in a correlation. Destroys them.
double error_of(const Matrix<double>& products, const Basis* basis, double tolerance) {
  const Scratch scratch;
  if (basis != nullptr) {  // What is left of a dependent column need not be well-conditioned.
    double* squares = zero_vector(scratch, products.rows);
    for (Index j = 0; j < products.rows; ++j) squares[j] = products(j, j);
    squares = squares_of_columns(scratch, *basis, squares);
    for (Index j = 0; j < products.rows; ++j) products(j, j) += negligible_square * squares[j];
  }
  to_correlations(scratch, products);
  const auto [upper, inverse] = cholesky(scratch, products, 0.0);
  return has_all_pivots(upper) ? bound_error(1, inverse, tolerance).any_pair : infinity;
}

/// A basis in the data's units that decorrelates a side further, or null if there is no safe one.
const Basis* better_basis(Arena& arena, const Scatter& scatter, const Frame& frame, int side) {
  const Index size = frame.cols[side];
  const auto products = copied(arena, frame.within(scatter.portion.values, side));
  mirror_lower(products);
  double* shifts = zero_vector(arena, size);
  double* squares = zero_vector(arena, size);
  double* units = zero_vector(arena, size);
  for (Index j = 0; j < size; ++j) {
    squares[j] = products(j, j);
    shifts[j] = product_error(size) * squares[j];
    units[j] = 1 / frame.factors[frame.start(side) + j];
    if (!(units[j] > 0x1p-300 && units[j] < 0x1p300)) return nullptr;
  }
  const Basis* old = in_frame(arena, scatter.bases[side], frame, side);
  if (old != nullptr) squares = squares_of_columns(arena, *old, squares);
  const Basis* basis = decorrelating(arena, products, shifts, old);

  // The way there and back rounds a column by eps times this growth, and nothing checks it later.
  const auto terms = copied(arena, basis->from_columns);
  for (Index j = 0; j < size; ++j) scale_row(terms, j, sqrt(max(squares[j], 0.0)));
  double* errors = zero_vector(arena, size);
  column_dots(terms, terms, errors);
  errors = squares_of_columns(arena, *basis, errors);
  for (Index j = 0; j < size; ++j) {
    if (!(product_rounding * sqrt(errors[j]) <= default_tolerance * sqrt(squares[j])))
      return nullptr;
  }
  return rescaled(arena, *basis, units);
}

}  // namespace

void change_basis(const Matrix<double>& rows, const Bases& bases, Matrix<double> Basis::* map,
                  const Frame& frame) {
  for (const int s : {0, 1}) {
    if (bases[s] == nullptr) continue;
    const Scratch scratch;
    const auto part = frame.part(rows, s);
    const auto values = copied(scratch, part);
    const double* factors = frame.factors + frame.start(s);
    double* units = zero_vector(scratch, part.cols);
    for (Index j = 0; j < part.cols; ++j) units[j] = 1 / factors[j];
    scale_columns(values, units);
    multiply(part, values, bases[s]->*map, {.right = Part::upper});
    scale_columns(part, factors);
  }
}

RowSummary as_rows(Arena& arena, const Scatter& scatter, const Frame& frame) {
  const RowSummary rows = as_rows(arena, scatter.portion);
  if (rows.mass > 0) change_basis(rows.values, scatter.bases, &Basis::to_columns, frame);
  return rows;
}

Scatter scatter_of(Arena& arena, const RowSummary& rows, const Bases& bases, const Frame& frame) {
  const auto values = copied(arena, rows.values);
  change_basis(values, bases, &Basis::from_columns, frame);
  const Form triangles{.left = Part::lower, .right = Part::upper, .result = Part::lower};
  return {{rows.mass, rows.mean, cross_product(arena, values, values, triangles)}, bases, 1};
}

bool try_adding(Scatter& total, const Scatter& added, const Frame& frame) {
  if (total.portion.mass == 0 || total.bases != added.bases) return false;
  const Scratch scratch;
  const Matrix<double>& products = added.portion.values;
  const Union both(scratch, total.portion, added.portion);
  change_basis(both.gap, total.bases, &Basis::from_columns, frame);
  const auto add_to = [&](const Matrix<double>& target, Index first) {
    for (Index i = 0; i < target.rows; ++i) {
      const auto add = [own = both.gap(0, first + i)](auto& sum, auto more, auto gap) {
        sum = sum + more + own * gap;
      };
      for_each_entry<double>(i + 1, add, target.row(i), &products(first + i, first),
                             &both.gap(0, first));
    }
  };
  // Adding rows raises the inverse correlation matrix by at most the growth of the diagonal.
  double growth = 1;
  for (Index j = 0; j < frame.width(); ++j) {
    const double square = products(j, j) + both.gap(0, j) * both.gap(0, j);
    if (square > 0) growth = max(growth, 1 + square / abs(total.portion.values(j, j)));
  }
  const double tolerance = tolerance_of(total.additions + added.additions, added);
  double error = total.error * growth;
  if (!(error <= tolerance)) {
    error = 0;
    for (const int s : {0, 1}) {
      const auto trial = copied(scratch, frame.within(total.portion.values, s));
      add_to(trial, frame.start(s));
      error = max(error, error_of(trial, in_frame(scratch, total.bases[s], frame, s), tolerance));
      if (!(error <= tolerance)) return false;
    }
  }
  add_to(total.portion.values, 0);
  copy(both.mean, total.portion.mean);
  total.portion.mass += added.portion.mass;
  total.additions += added.additions;
  total.error = error;
  return true;
}

std::optional<Scatter> conditioned(Arena& arena, Scatter scatter, const Frame& frame,
                                   FunctionRef<Scatter(const Bases&)> sum_again) {
  for (int pass = 0;; ++pass) {
    const double tolerance = tolerance_of(scatter.additions, scatter);
    Bases bases = scatter.bases;
    scatter.error = 0;
    for (const int s : {0, 1}) {
      const auto trial = copied(arena, frame.within(scatter.portion.values, s));
      const double error = error_of(trial, in_frame(arena, bases[s], frame, s), tolerance);
      scatter.error = max(scatter.error, error);
      if (error <= tolerance / 2) continue;  // The margin is for the rows to come.
      bases[s] = pass < 2 ? better_basis(arena, scatter, frame, s) : nullptr;
      if (bases[s] == nullptr) return std::nullopt;
    }
    if (bases == scatter.bases) return scatter;
    scatter = sum_again(bases);
  }
}

}  // namespace cancor
