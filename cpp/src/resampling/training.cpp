#include "resampling/training.hpp"

#include "pairs/degeneracy.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

constexpr Index many_folds = 32;
/// How far subtraction may shrink a sum of squares. Beyond that the rows are read again.
constexpr double most_cancellation = 16;

/// A copy of the problem whose readers have states of their own.
CentredData with_own_states(Arena& arena, CentredData problem) {
  for (Reader& reader : problem.sides) reader.state = copied(arena, reader.state);
  return problem;
}

}  // namespace

Training::Training(Arena& arena, const Observations& sample, const Folds& folds, Demands demands,
                   bool may_subtract)
    : sample_(sample), folds_(folds) {
  const bool wide = std::max(sample.sides[0].cols, sample.sides[1].cols) + 1 >= sample.rows.count;
  if (!may_subtract || wide || folds.count() < 2) return;
  bool gains = false;
  for (Index fold = 0; fold < folds.count() && !gains; ++fold) {
    const Scratch scratch(arena);
    gains = folds.left_out(scratch, fold).has_value();
  }
  if (!gains) return;
  whole_ = arena.filled(1, open_problem(arena, sample, false));
  for (const Reader& reader : whole_->sides) reader.verify_rounding();
  const auto wanted = demands(*whole_);
  if (wanted) whole_->foresee_bases(arena, *wanted);
  measure_all(arena);
  if (wanted && whole_->revise_bases(arena, total_, *wanted)) measure_all(arena);
  for (const int s : {0, 1}) gather_evidence(arena, s);
}

void Training::measure_all(Arena& arena) {
  parts_ = nullptr;
  if (!measure_by_parts(arena)) total_ = whole_->measured(arena).sums;
  whole_->bases = total_.bases;
  for (Reader& reader : whole_->sides) reader.settled = true;
}

Covariances<double> Training::measure_part(Arena& arena, const Rows& rows) const {
  CentredData part = with_own_states(arena, *whole_);
  part.sides = read_like(arena, part, rows);
  for (Reader& reader : part.sides) reader.settled = true;  // All parts need the same shift.
  part.sample_size = sample_size_of(rows);
  return part.measured(arena).sums;
}

bool Training::measure_by_parts(Arena& arena) {
  const Index n = sample_.rows.count;
  const Index count = folds_.count();
  const double p = work_of(sample_.sides[0].cols + lanes);
  const double q = work_of(sample_.sides[1].cols + lanes);
  // The parts may take as much memory as the rows do.
  if (count > 256 || work_of(count, p * p + p * q + q * q) > work_of(n, p + q)) return false;
  Selection* left_out = arena.take<Selection>(count);
  bool* seen = arena.filled(n, false);
  Index covered = 0;
  for (Index fold = 0; fold < count; ++fold) {
    const auto positions = folds_.left_out(arena, fold);
    if (!positions) return false;
    left_out[fold] = *positions;
    covered += positions->count;
    for (Index i = 0; i < positions->count; ++i) seen[positions->index[i]] = true;
  }
  if (covered != n || std::count(seen, seen + n, false) > 0) return false;

  auto* parts = arena.take<Covariances<double>>(count);
  for (Index fold = 0; fold < count; ++fold) parts[fold] = room_for_sums(arena, whole_->sides);
  parallel_over_problems(count, work_of(n, p + q, p + q + 40), [&](Index fold) {
    const Scratch scratch;
    copy(measure_part(scratch, whole_->sides[0].rows.part(scratch, left_out[fold])), parts[fold]);
  });
  total_ = room_for_sums(arena, whole_->sides);
  copy(parts[0], total_);
  for (Index fold = 1; fold < count; ++fold) combine(total_, total_, 1, parts[fold]);
  const double growth = error_growth(work_of(count), total_.sample_size.error_growth);
  total_.sample_size = whole_->sample_size;
  total_.sample_size.error_growth = growth;
  for (const int s : {0, 1}) {
    whole_->sides[s].state = total_.states[s];
    if (!is_sound(whole_->sides[s], total_.bases[s])) return false;
  }
  parts_ = parts;
  return true;
}

// What is null on all rows is null on some of them, so no fold need prove it again.
void Training::gather_evidence(Arena& arena, int side) {
  const Reader& reader = whole_->sides[side];
  RankEvidence& known = whole_->known[side];
  known.digits = no_digits(arena, reader.table.cols);
  read_digits(reader.table, reader.rows, known.digits);
  if (total_.bases[side] != nullptr) return;  // Sums in a basis show their own nulls.
  const Scratch scratch(arena);
  const auto gram = correlate_copy(scratch, total_, side);
  if (has_full_rank(gram)) return;
  const RankEvidence evidence = whole_->evidence()[side];
  const std::array evidences{&evidence};
  const auto factors = factorise<double>(scratch, gram, {evidences, infinity, true, true});
  if (!factors.doubtful)
    known.proven_nulls = gram.columns.varying() - static_cast<Index>(factors.rank);
}

// The columns R are residuals on the basis Q of all rows, so Q'R = 0 and Q'Q = I, and their sums
// over the training rows follow from the rows left out.
BasisSums Training::basis_sums_without(Arena& arena, const Rows& left_out) const {
  const auto readers = read_like(arena, *whole_, left_out);
  const Matrix<double>& basis = readers[0].confound_basis;
  BasisSums out{zeros(arena, 1, basis.cols), identity(arena, basis.cols), {}};
  for (Index i = 0; i < basis.rows; ++i) add_row(out.totals, 0, -left_out.root(i), basis, i);
  multiply(out.products, transposed(basis), basis, {Update::subtract});
  for (const int s : {0, 1}) {
    auto cross = basis_products(arena, readers[s], basis);
    if (const Basis* own = total_.bases[s])
      cross = product(arena, cross, own->from_columns, {.right = Part::upper});
    as_array(cross) *= -1;
    out.with_sides[s] = cross;
  }
  return out;
}

std::optional<CentredData> Training::without(Arena& arena, Index fold,
                                             const Selection& left_out) const {
  const Rows rows = whole_->sides[0].rows.part(arena, left_out);
  Rows rest = whole_->sides[0].rows;
  rest.count -= rows.count;
  rest.mass -= rows.mass;
  rest.n = effective_size(rest.mass * rest.unit, work_of(rest.count));
  double growth = total_.sample_size.mass / rest.mass;
  if (std::max(sample_.sides[0].cols, sample_.sides[1].cols) >= rest.count ||
      !(growth > 0 && growth < most_cancellation) || !(rows.mass > 0)) {
    return std::nullopt;
  }

  auto* sums = arena.filled(
      1, parts_ == nullptr ? measure_part(arena, rows) : room_for_sums(arena, whole_->sides));
  combine(*sums, total_, -1, parts_ == nullptr ? *sums : parts_[fold]);
  CentredData problem = *whole_;
  problem.sample_size = sample_size_of(rest);
  problem.sample_size.dimension = whole_->sample_size.dimension - work_of(rows.count);
  sums->sample_size = problem.sample_size;
  problem.sums = sums;
  // The sizes of the terms behind each sum of squares, which set its rounding error.
  const auto squares = [&](int s) {
    return copied(arena, total_.states[s].middle_rows(ColumnStats::square, 1)).data;
  };
  const std::array summed{squares(0), squares(1)};
  if (problem.sides[0].confound_basis.cols > 0 &&
      !refit_confounds(arena, problem, *sums, basis_sums_without(arena, rows), summed)) {
    return std::nullopt;
  }
  for (const int s : {0, 1}) {
    Reader reader = problem.sides[s];
    problem.sides[s].state = reader.state = sums->states[s];
    reader.rows = rest;
    for (Index j = 0; j < reader.table.cols; ++j) {
      if (summed[s][j] > 0)
        growth = max(growth, summed[s][j] / abs(reader.state(ColumnStats::square, j)));
    }
    if (!(growth < most_cancellation) || !is_sound(reader, sums->bases[s])) return std::nullopt;
  }
  sums->sample_size.error_growth = total_.sample_size.error_growth * growth;
  return problem;
}

CentredData Training::open(Arena& arena, Index fold) const {
  const auto left_out = whole_ != nullptr ? folds_.left_out(arena, fold) : std::nullopt;
  if (auto problem = left_out ? without(arena, fold, *left_out) : std::nullopt) {
    const Rows rows =
        whole_->sides[0].rows.part(arena, all_but(arena, *left_out, sample_.rows.count));
    problem->sides = read_like(arena, *problem, rows);
    return *problem;
  }
  return open_problem(arena, folds_.train(arena, fold), false);
}

CentredData Training::open_all(Arena& arena) const {
  if (whole_ == nullptr) return open_problem(arena, sample_, false);
  CentredData problem = *whole_;
  auto* sums = arena.filled(1, room_for_sums(arena, problem.sides));
  copy(total_, *sums);
  problem.sums = sums;
  return problem;
}

bool Training::solve_from_sums(Index fold, const Options& options, const Layout& layout,
                               double* record) const {
  if (whole_ == nullptr || folds_.count() < many_folds || options.x.shrinkage ||
      options.y.shrinkage) {
    return false;
  }
  const Scratch scratch;
  const auto left_out = folds_.left_out(scratch, fold);
  const auto problem = left_out ? without(scratch, fold, *left_out) : std::nullopt;
  if (!problem) return false;
  CrossProducts measured{*problem->sums, problem->known};
  measured.sums.sample_size.reg = {options.x.value, options.y.value};
  if (!solve_measured(scratch, measured, options, layout, record)) return false;
  // Only the rows can say whether a correlation of 1 is forced.
  const double* correlations = record + layout.correlations;
  if (*std::max_element(correlations, correlations + layout.components) >= nearly_one) return false;
  write_confounds(*problem, layout, record);
  return true;
}

}  // namespace cancor
