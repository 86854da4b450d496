#include "fitting/centred_data.hpp"

#include "cancor/error.hpp"
#include "data/lagged.hpp"
#include "fitting/one_view.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/message.hpp"

namespace cancor {
namespace {

/// Makes `reader` load its residuals, and notes the rounding error that they inherit.
void regress_out(Arena& arena, Reader& reader, const Matrix<double>& basis,
                 const Matrix<double>& to_basis, const double* confound_noise) {
  reader.settle();
  reader.verify_rounding();
  const Matrix<double>& state = reader.state;
  const Index cols = reader.table.cols;
  const double* ones = arena.filled(round_up(cols, lanes), 1.0);
  const auto effects = basis_products(arena, reader.standardised(state, ones), basis);
  const Scratch scratch(arena);
  const auto coefficients = cross_product(scratch, to_basis, effects);
  for (Index j = 0; j < cols; ++j) {
    double error =
        (arithmetic_noise + state(ColumnStats::rounding, j)) * sqrt(state(ColumnStats::square, j));
    for (Index c = 0; c < coefficients.rows; ++c) {
      error += abs(coefficients(c, j)) * confound_noise[c];
    }
    state(ColumnStats::leftover, j) = error / sqrt(reader.rows.mass);
    state(ColumnStats::offset, j) = state(ColumnStats::drift, j);
  }
  reader.confound_basis = basis;
  reader.confound_effects = effects;
  if (is_wide(reader)) reader.survey();
}

void remove_confounds(Arena& arena, CentredData& problem, const Table& table) {
  Reader reader(arena, table, problem.sides[0].rows, "confounds");
  reader.guess_shift();
  if (is_wide(reader)) {
    throw DegenerateError(message("confounds has ", table.cols, " columns but there are only ",
                                  reader.rows.count,
                                  " rows, so nothing is left to correlate; use fewer confounds"));
  }
  reader.verify_rounding();
  const auto [side, scores] =
      factorise(arena, view_products(arena, reader, problem.sample_size, {}));
  // A second round of whitening makes the basis orthonormal to rounding.
  const auto polish = cholesky(arena, cross_product(arena, scores, scores), 0.25).inverse;
  const auto basis = product(arena, scores, transposed_copy(arena, polish));
  const auto to_basis = product(arena, polish, side.to_weights);
  problem.confounds = arena.filled(1, Confounds{standardised(reader, side.columns), to_basis});
  problem.sample_size.dimension -= side.rank;
  problem.sample_size.test_samples -= side.rank;
  if (side.rank == 0) return;
  for (Reader& values : problem.sides) {
    regress_out(arena, values, basis, to_basis, side.columns.noise);
  }
}

}  // namespace

void CentredData::foresee_bases(Arena& arena, const std::array<AccuracyNeed, 2>& demands) {
  const auto is_lagged = [](const Reader& side) {
    return view_behind<Lagged>(side.table) != nullptr;
  };
  // All of a lagged table's plain sums cost less than those of a few scattered rows.
  if (bases || sums != nullptr || std::ranges::any_of(sides, is_lagged)) return;
  const Index cols = sides[0].table.cols + sides[1].table.cols;
  bases = {foresee_basis(arena, sides[0], cols, demands[0]),
           foresee_basis(arena, sides[1], cols, demands[1])};
}

bool CentredData::revise_bases(Arena& arena, const Covariances<double>& all,
                               const std::array<AccuracyNeed, 2>& demands) {
  Bases chosen = all.bases;
  for (const int s : {0, 1}) {
    const Basis* better = basis_if_needed(arena, correlate_copy(arena, all, s), demands[s]);
    if (better != nullptr) chosen[s] = better;
  }
  bases = chosen;
  return chosen != all.bases;
}

std::array<RankEvidence, 2> CentredData::evidence() const {
  std::array out = known;
  for (const int s : {0, 1}) out[s].reader = &sides[s];
  return out;
}

CrossProducts CentredData::measured(Arena& arena) {
  return {sums != nullptr
              ? *sums
              : measure(arena, sides[0], &sides[1], sample_size, bases.value_or(Bases{})),
          evidence()};
}

CentredData open_problem(Arena& arena, const Observations& given, bool drop_missing) {
  const Rows rows = select_rows(arena, given, drop_missing);
  require_two_rows(static_cast<double>(rows.count));
  std::array<const KernelFeatures*, 2> kernels{};
  Observations* viewed = given.unfitted == nullptr
                             ? nullptr
                             : arena.filled(1, with_fitted_views(arena, given, rows, &kernels));
  if (viewed != nullptr) viewed->rows = rows;
  const Observations& sample = viewed == nullptr ? given : *viewed;
  CentredData problem{{Reader(arena, sample.sides[0], rows, side_names[0]),
                       Reader(arena, sample.sides[1], rows, side_names[1])},
                      sample_size_of(rows)};
  problem.kernels = kernels;
  problem.sample = viewed;
  for (Reader& reader : problem.sides) reader.guess_shift();
  if (sample.confounds.cols > 0) remove_confounds(arena, problem, sample.confounds);
  return problem;
}

std::array<Reader, 2> read_like(Arena& arena, const CentredData& problem, const Rows& rows) {
  std::array<Reader, 2> readers = problem.sides;
  Matrix<double> basis;
  if (readers[0].confound_basis.cols > 0) {
    Reader confounds = problem.confounds->reader;
    confounds.rows = rows;
    basis = confounds.projected(arena, transposed_copy(arena, problem.confounds->to_basis));
  }
  for (Reader& reader : readers) {
    reader.rows = rows;
    reader.confound_basis = basis;
  }
  return readers;
}

void write_confounds(const CentredData& problem, const Layout& layout, double* record) {
  if (problem.confounds == nullptr || layout.correlations_only) return;
  const Reader& confounds = problem.confounds->reader;
  for (Index c = 0; c < layout.confounds; ++c) {
    record[layout.confound_mean + c] = mean_of(confounds.state, c);
  }
  for (const int s : {0, 1}) {
    const Reader& reader = problem.sides[s];
    const Index cols = reader.table.cols;
    const Scratch scratch;
    const auto effects = zeros(scratch, layout.confounds, cols);
    if (reader.confound_basis.cols > 0) {
      multiply(effects, transposed(problem.confounds->to_basis), reader.confound_effects);
    }
    for (Index c = 0; c < layout.confounds; ++c) {
      for (Index j = 0; j < cols; ++j) {
        record[layout.sides[s].confound_effects + c * cols + j] =
            effects(c, j) * confounds.gain[c] * confounds.state(ColumnStats::scale, c) /
            reader.state(ColumnStats::scale, j);
      }
    }
  }
  for (Index c = 0; problem.confounds->mean != nullptr && c < layout.confounds; ++c) {
    const double moved =
        problem.confounds->mean[c] / (confounds.gain[c] * confounds.state(ColumnStats::scale, c));
    record[layout.confound_mean + c] += moved;
    for (const SideLayout& at : layout.sides)
      as_vector(record + at.mean, at.cols) +=
          moved * as_vector(record + at.confound_effects + c * at.cols, at.cols);
  }
}

}  // namespace cancor
