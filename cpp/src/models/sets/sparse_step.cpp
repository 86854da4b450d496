#include "models/sets/sparse_step.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {
namespace {

constexpr Index pass_parts = 8;  // Of a pass over columns, whatever the threads.
/// Keeps M invertible among dependent columns; it moves the optimality conditions by as much.
constexpr double least_ridge = 1e-11;

/// The size that exactly `count` entries pass, or 0 if there are no more than that.
double size_after(const Entries& entries, Index count) {
  if (entries.size() <= count) return 0;
  if (count == 0) return entries.vector().abs().maxCoeff();
  RowVector sizes = entries.vector().abs();
  std::nth_element(sizes.begin(), sizes.begin() + count, sizes.end(), std::greater{});
  return sizes[count];
}

}  // namespace

Entries Screen::above(const RowVector& vector, double floor) {
  const Scratch scratch;
  const double* padded_vector = padded(scratch, vector.data(), 1, vector.size()).data;
  travelled_ += (vector - last_).matrix().norm();
  last_ = vector;
  Index* columns = scratch->take<Index>(z_.rows + 1);
  Index count = 0;
  for (Index j = 0; j < z_.rows; ++j) {
    columns[count] = j;
    count += ceilings_[j] + travelled_ >= floor ? 1 : 0;
  }
  Entries out{{columns, columns + count}, std::vector<double>(count)};
  parallel_for(pass_parts, work_of(30, count, z_.cols), [&](Index part) {
    const Index first = count * part / pass_parts;
    row_dots(z_, {columns + first, columns + count * (part + 1) / pass_parts}, padded_vector,
             out.values.data() + first);
  });
  out.keep_if([&](Index i) {
    ceilings_[out.columns[i]] = abs(out.values[i]) - travelled_;
    return abs(out.values[i]) > floor;
  });
  return out;
}

SparseStep::SparseStep(const ColumnSet& set, double share)
    : z_(set.z),
      share_(share),
      ridge_(max(1 - share, least_ridge)),
      varying_(set.varying()),
      keep_(set.features.keep < work_of(varying_) ? static_cast<Index>(set.features.keep) : 0),
      bound_(set.features.sparsity > 0 && set.features.sparsity < 1
                 ? set.features.sparsity * sqrt(work_of(varying_))
                 : infinity),
      screen_(set.z) {
  if (keep_ > 0) bound_ = sqrt(0.6 * work_of(keep_) + 0.3);
}

RowVector SparseStep::combine(const Entries& entries) const {
  const Scratch scratch;
  const auto sums = zeros(scratch, pass_parts, z_.cols);
  parallel_for(pass_parts, work_of(30, entries.size(), z_.cols), [&](Index part) {
    const Index first = entries.size() * part / pass_parts;
    const auto columns =
        std::span(entries.columns).subspan(first, entries.size() * (part + 1) / pass_parts - first);
    add_rows(z_, columns, entries.values.data() + first, sums.row(part));
  });
  return as_array(sums).colwise().sum();
}

double SparseStep::feasible_factor(const Entries& entries) const {
  const double square =
      share_ * combine(entries).square().sum() + ridge_ * entries.vector().square().sum();
  return square > 0 ? min(1 / sqrt(square), bound_ / entries.vector().abs().sum()) : 0;
}

bool SparseStep::take(const RowVector& target) {
  const RowVector unit = target / target.matrix().norm();
  // |w|_1 <= 1 implies w' M w <= 1, so M then has no say.
  const bool direct = (share_ == 0 && !fixed_columns_) || (keep_ == 0 && bound_ <= 1 + 1e-10);
  if (direct) threshold(unit);
  const bool found = direct || (keep_ > 0 ? search_bound(unit) : solve_by_active_set(unit));
  scores = combine(weights);
  return found;
}

void SparseStep::fix_columns() {
  if (keep_ == 0) return;
  keep_ = 0;
  bound_ = infinity;
  fixed_columns_ = true;
}

// With M = I the answer is the gradient, soft-thresholded. Among c entries of mean m and variance
// v, the level that meets the bound b is m - b sqrt(v / (c - b^2)); dropping those under it raises
// it.
void SparseStep::threshold(const RowVector& target) {
  const double squared_bound = bound_ * bound_;
  for (double floor = 0.97 * level_;; floor = max(0.8 * floor - 0.01, 0.0)) {
    weights = screen_.above(target, floor);
    const auto excess = weights.vector().abs() - floor;
    const bool binds =
        keep_ > 0 ? weights.size() > keep_ : excess.sum() > bound_ * excess.matrix().norm();
    level_ = binds && keep_ > 0 ? size_after(weights, keep_) : 0;
    for (Index count = 0; binds && keep_ == 0 && count != weights.size();) {
      count = weights.size();
      const double mean = weights.vector().abs().mean();
      const double variance = (weights.vector().abs() - mean).square().mean();
      if (variance <= 1e-26 * mean * mean) {
        level_ = 0;  // They tie, and share the bound.
        break;
      }
      level_ = max(level_, mean - bound_ * sqrt(variance / (work_of(count) - squared_bound)));
      weights.keep_if([&](Index i) { return abs(weights.values[i]) > level_; });
    }
    if (binds || floor == 0) break;
  }
  if (keep_ > 0 && weights.size() > keep_ &&
      !(weights.vector().abs().maxCoeff() > level_ * (1 + 1e-13))) {
    Index taken = 0;  // Of columns that tie, the first ones.
    weights.keep_if([&](Index i) { return abs(weights.values[i]) >= level_ && taken++ < keep_; });
    level_ = 0;
  }
  // The level can fall on an entry, as with a bound of 1, and rounding must not keep that one.
  const double least = level_ + 1e-11 * (size_after(weights, 0) - level_);
  weights.keep_if([&](Index i) { return abs(weights.values[i]) > (keep_ > 0 ? level_ : least); });
  auto values = weights.vector();
  values = values.sign() * (values.abs() - level_);
  values *= min(1 / values.matrix().norm(), keep_ > 0 ? infinity : bound_ / values.abs().sum());
}

// The bound changes only when it gives another count, so it settles as the fit does.
bool SparseStep::search_bound(const RowVector& target) {
  double low = 0;
  double high = infinity;
  for (double factor = 1.002; high > low * (1 + 1e-9); factor *= factor) {
    if (!solve_by_active_set(target)) return false;
    if (weights.size() == keep_ || (weights.size() < keep_ && level_ == 0) || bound_ < 1e-3)
      return true;
    (weights.size() < keep_ ? low : high) = bound_;
    bound_ = high == infinity ? low * min(factor, 2)
                              : (low == 0 ? high / min(factor, 2) : (low + high) / 2);
  }
  bound_ = low;  // Columns that tie enter together.
  return solve_by_active_set(target);
}

Matrix<double> SparseStep::times_inverse(Arena& arena, const std::vector<Index>& columns,
                                         const Matrix<double>& rows) {
  const bool by_rows = rows.cols > z_.cols && ridge_ > 1e-5;
  if (columns != factorised_) {
    Arena& room = factor_room_.emplace();
    active_ = take_rows(room, z_, {rows.cols, columns.data()});
    const auto products = by_rows ? cross_product(room, active_, active_)
                                  : product(room, active_, transposed_copy(room, active_));
    as_array(products) *= share_;
    for (Index j = 0; j < products.rows; ++j) products(j, j) += ridge_;
    inverse_root_ = cholesky(room, products, 0.0).inverse;
    factorised_ = columns;
  }
  const auto solved = [&](const Matrix<double>& right) {
    return cross_product(arena, product(arena, inverse_root_, transposed_copy(arena, right)),
                         inverse_root_);
  };
  if (!by_rows) return solved(rows);
  // Woodbury: (a Z Z' + b I)^-1 = (I - a Z (a Z'Z + b I)^-1 Z') / b
  const auto out = transposed_copy(
      arena,
      product(arena, active_, transposed_copy(arena, solved(product(arena, rows, active_)))));
  as_array(out) = (as_array(rows) - share_ * as_array(out)) / ridge_;
  return out;
}

// With a = M^-1 g and b = M^-1 s, the answer is along a if that keeps the bound. Otherwise b meets
// the bound, and the part of a that does not change s'w takes what is left of w' M w.
SparseStep::Restricted SparseStep::solve_restricted(const Entries& signs,
                                                    const RowVector& gradient) {
  const Scratch scratch;
  const auto right = matrix(scratch, 2, signs.size());
  as_array(right) << gradient, signs.vector();
  const auto solved = as_array(times_inverse(scratch, signs.columns, right));
  const double length = sqrt(max((gradient * solved.row(0)).sum(), 1e-300));
  const double overlap = (signs.vector() * solved.row(0)).sum();
  if (overlap <= bound_ * length) return {solved.row(0) / length, length, 0};
  const double room = (signs.vector() * solved.row(1)).sum();
  const RowVector free = solved.row(0) - overlap / room * solved.row(1);
  const double gain = ((gradient - overlap / room * signs.vector()) * free).sum();
  const RowVector along = bound_ / room * solved.row(1);
  if (!(gain > 1e-24 * length * length)) return {along, 0, overlap / room};
  const double quadratic = sqrt(gain / (1 - bound_ * bound_ / room));
  return {along + free / quadratic, quadratic, (overlap - quadratic * bound_) / room};
}

// Lawson and Hanson's method. The weights stay feasible, and their objective never falls.
bool SparseStep::solve_by_active_set(const RowVector& target) {
  const Scratch scratch;
  const double* padded_target = padded(scratch, target.data(), 1, target.size()).data;
  const auto gradient_of = [&](const Entries& entries) {
    RowVector out(entries.size());
    row_dots(z_, entries.columns, padded_target, out.data());
    return out;
  };
  if (bound_ == infinity) {
    if (weights.size() == 0) weights = screen_.above(target, -1);
    weights.vector() = solve_restricted(weights, gradient_of(weights)).weights;
    return true;
  }
  if (weights.size() > 0) weights.vector() *= feasible_factor(weights);
  Entries signs = weights;
  signs.vector() = weights.vector().sign();
  Restricted best{{}, 0, 0};
  for (Index round = 0; round < 1000 + 20 * varying_; ++round) {
    checkpoint();
    if (signs.size() > 0) {
      const RowVector gradient = gradient_of(signs);
      best = solve_restricted(signs, gradient);
      const RowVector wanted = best.weights * signs.vector();
      const RowVector held = weights.vector().abs();
      if ((wanted > 0).all()) {
        weights.vector() = best.weights;
      } else {
        // Drop every wrong sign if that gains; else go as far as the first change of sign.
        Entries clipped = weights;
        clipped.vector() = wanted.max(0.0) * signs.vector();
        clipped.vector() *= feasible_factor(clipped);
        const RowVector reach = (wanted > 0).select(2.0, held / (held - wanted).max(1e-300));
        const bool gains = (gradient * (clipped.vector() - weights.vector())).sum() > 0;
        const double step = reach.minCoeff();
        weights.vector() =
            gains ? RowVector(clipped.vector())
                  : RowVector(weights.vector() + step * (best.weights - weights.vector()));
        for (Entries* entries : {&weights, &signs})
          entries->keep_if([&](Index i) { return reach[i] > (gains ? 1 : step); });
        continue;
      }
    }
    level_ = best.absolute;
    const RowVector rest =
        signs.size() > 0 ? RowVector(target - best.quadratic * share_ * combine(weights)) : target;
    Entries entering =
        screen_.above(rest, level_ + 1e-10 * (level_ + best.quadratic / sqrt(work_of(varying_))));
    entering.keep_if(
        [&](Index i) { return !std::ranges::binary_search(signs.columns, entering.columns[i]); });
    if (entering.size() == 0) return true;
    // Without a ridge, columns beyond the rows' count are dependent.
    const Index most = std::max<Index>(
        ridge_ > 1e-5 ? signs.size() : std::min(signs.size() / 2, z_.cols - 1 - signs.size()), 1);
    const double least = size_after(entering, most);
    Entries more_weights;
    Entries more_signs;
    for (Index i = 0, j = 0, added = 0; i < signs.size() || j < entering.size();) {
      if (j == entering.size() || (i < signs.size() && signs.columns[i] < entering.columns[j])) {
        more_weights.add(signs.columns[i], weights.values[i]);
        more_signs.add(signs.columns[i], signs.values[i]);
        ++i;
        continue;
      }
      if (abs(entering.values[j]) >= least && added++ <= most) {
        more_weights.add(entering.columns[j], 0);
        more_signs.add(entering.columns[j], std::copysign(1.0, entering.values[j]));
      }
      ++j;
    }
    weights = std::move(more_weights);
    signs = std::move(more_signs);
  }
  return false;
}

}  // namespace cancor
