#include "fitting/record.hpp"

#include "pairs/conclude.hpp"

namespace cancor {

// The gains and the drift go into the small matrices, so that the rows are read as they are.
Matrix<double> scores_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                         const Matrix<double>& weights) {
  const auto map = copied(arena, weights);
  as_array(map).colwise() *= as_vector(columns.gain, map.rows).transpose();
  const auto centre = product(arena, reader.state.middle_rows(State::drift, 1), map);
  const auto scores = reader.projected(arena, map);
  for (Index i = 0; i < scores.rows; ++i) add_row(scores, i, -reader.rows.root(i), centre, 0);
  return scores;
}

Matrix<double> loadings_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                           const Matrix<double>& scores) {
  const auto rows = basis_products(arena, reader, scores);
  scale_columns(rows, columns.gain);
  return transposed_copy(arena, rows);
}

void write_record(const Problem& problem, const BothColumns& columns,
                  const std::array<Matrix<double>, 2>& weights, const Layout& layout,
                  double* record) {
  const Scratch scratch;
  const Index k = layout.components;
  std::fill_n(record, layout.size, 0.0);
  const auto both = matrix(scratch, problem.sides[0].rows.count, 2 * k);
  const auto scores = [&](int s) { return as_array(both).middleCols(s * k, k); };
  const auto scale_pairs = [&](int s, const RowVector& factors) {
    scores(s).rowwise() *= factors;
    as_array(weights[s]).rowwise() *= factors;
  };
  for (const int s : {0, 1}) {
    scores(s) = as_array(scores_of(scratch, problem.sides[s], columns[s], weights[s]));
    scale_pairs(s, inverse_or_zero(scores(s).matrix().colwise().norm().array()));
  }
  const RowVector correlations = (scores(0) * scores(1)).colwise().sum();
  scale_pairs(1, (correlations < 0).select(-1.0, RowVector::Ones(k)));
  as_vector(record + layout.correlations, k) = correlations.abs().min(1.0);
  as_vector(record + layout.penalized_correlations, k) = correlations.abs().min(1.0);

  RowVector signs(k);
  for (const int s : {0, 1}) {
    const SideLayout& at = layout.sides[s];
    const auto all = as_array(loadings_of(scratch, problem.sides[s], columns[s], both));
    for (Index c = 0, largest = 0; s == 0 && c < k; ++c) {
      all.col(c).abs().maxCoeff(&largest);
      signs[c] = all(largest, c) < 0 ? -1 : 1;
    }
    const auto loadings = [&](int of) {
      return (all.middleCols(of * k, k).rowwise() * signs).min(1.0).max(-1.0) + 0.0;
    };
    field_of(record, at.loadings, at.cols, k) = loadings(s);
    field_of(record, at.cross_loadings, at.cols, k) = loadings(1 - s);
    as_array(weights[s]).rowwise() *= signs;
    field_of(record, at.weights, at.cols, k) =
        as_array(weights[s]).colwise() *
            inverse_or_zero(as_vector(columns[s].std, at.cols)).transpose() +
        0.0;
    const double rank = min(work_of(columns[s].varying()), problem.facts.dimension);
    write_side_facts<double>({columns[s], {}, {}, rank, 0}, at, record);
  }
  write_counts(problem.facts, layout, record);
  record[layout.test_samples] = not_a_number;
  write_confounds(problem, layout, record);
}

}  // namespace cancor
