#include "models/sets/unit_columns.hpp"

#include "cancor/error.hpp"
#include "data/side_by_side.hpp"
#include "linalg/cholesky.hpp"
#include "pairs/canonical_pairs.hpp"
#include "runtime/message.hpp"

namespace cancor {

// The joint correlations are L L'. Says whether they resolve L, with room to spare for any penalty.
bool UnitColumns::factorise_sums(Arena& arena, CentredData& source) {
  source.bases = Bases{};
  const Covariances<double> sums = source.measured(arena).sums;
  const auto grams = correlate(arena, sums);
  columns_ = {grams[0].columns, grams[1].columns};
  const Scratch scratch(arena);
  const auto [p, q] = std::pair(columns_[0].size(), columns_[1].size());
  const auto joint = matrix(scratch, p + q, p + q);
  as_array(joint) << as_array(grams[0].products), as_array(sums.between).transpose(),
      as_array(sums.between), as_array(grams[1].products);
  const auto [upper, inverse] = cholesky(scratch, joint, 0.0);
  const Index pivots = (as_array(upper).matrix().diagonal().array() > 0).count();
  if (pivots < columns_[0].varying() + columns_[1].varying() ||
      !bound_error(sums.sample_size.error_growth, inverse, default_tolerance).holds())
    return false;
  transpose(upper, all);
  return true;
}

UnitColumns::UnitColumns(Arena& arena, CentredData& source, const Options& options)
    : problem(source) {
  const auto [p, q] = std::pair(source.sides[0].table.cols, source.sides[1].table.cols);
  const Index n = source.sides[0].rows.count;
  const bool tall = n > p + q + 1;
  all = matrix(arena, p + q, tall ? p + q : n);
  if (!tall || !factorise_sums(arena, source)) {
    for (const int s : {0, 1})
      columns_[s] = surveyed_columns(arena, source.sides[s], source.sample_size);
    const std::array readers{standardised(source.sides[0], columns_[0]),
                             standardised(source.sides[1], columns_[1])};
    const Scratch scratch(arena);
    if (tall) {
      const auto factor =
          as_array(triangular_factor(scratch, SideBySide(readers[0], &readers[1]).stream()));
      const Index start = round_up(p, lanes);
      as_array(all) << factor.block(0, 0, p, p).transpose(), RowMajorArray::Zero(p, q),
          factor.block(0, start, p, q).transpose(), factor.block(start, start, q, q).transpose();
    }
    for (int s = 0; s < 2 && !tall; ++s) {
      const Index cols = columns_[s].size();
      parallel_for(ceil_div(cols, band_cols), work_of(100, n, cols), [&](Index band) {
        const Scratch local;
        const auto part = matrix(local, n, std::min(band_cols, cols - band * band_cols));
        readers[s].load(0, band * band_cols / lanes, part);
        transpose(part, all.middle_rows(s * p + band * band_cols, part.cols));
      });
    }
  }
  for (const int s : {0, 1}) verify_noise(columns_[s], source.sample_size, {&source.sides[s]});
  const Index count = std::max<Index>(std::ssize(options.sets), 2);
  for (Index i = 0, first = 0; i < count; first += sets.back().z.rows, ++i) {
    const Index cols = options.sets.empty() ? columns_[i].size() : options.sets[i].cols;
    const Columns<double>& side = columns_[i > 0 ? 1 : 0];
    const Index place = i > 0 ? first - p : 0;
    sets.push_back(
        {all.middle_rows(first, cols), first, side.std + place, side.noise + place, {}, {}});
    if (sets.back().varying() == 0)
      throw Error(message("every column of ", set_name(options, i), " is constant"));
  }
  choose(options);
}

void UnitColumns::choose(const Options& options) {
  for (Index i = 0; i < std::ssize(sets); ++i) {
    ColumnSet& set = sets[i];
    set.features = options.sets.empty() ? options.features[i] : options.sets[i].features;
    const Ridge& ridge =
        options.sets.empty() ? ridge_of(options, static_cast<int>(i)) : options.sets[i].ridge;
    check_ridge(ridge);
    if (ridge.shrinkage && set.ridge.shrinkage) continue;
    set.ridge = ridge;
    if (!ridge.shrinkage) continue;
    const Scratch scratch;
    const int s = i > 0 ? 1 : 0;
    Columns<double> own = columns_[s];  // With every other set's columns constant.
    own.gain = zero_vector(scratch, own.size());
    const Index place = set.first - s * columns_[0].size();
    std::copy_n(columns_[s].gain + place, set.z.rows, own.gain + place);
    set.ridge.value =
        shrinkage(problem.sides[s], own, sum_of_squares(cross_product(scratch, set.z, set.z)));
  }
}

void UnitColumns::write_record(const Matrix<double>& weights, const double* values,
                               const double* ranks, const Layout& layout, double* record) const {
  const Scratch scratch;
  const Index k = layout.components;
  const Index m = std::ssize(sets);
  std::fill_n(record, layout.size, 0.0);
  const auto scores = zeros(scratch, m * k, all.cols);
  const auto scores_of_set = [&](Index i) { return as_array(scores).middleRows(i * k, k); };
  const auto scale_pairs = [&](Index i, const RowVector& factors) {
    scores_of_set(i).colwise() *= factors.transpose();
    as_array(weights).middleCols(sets[i].first, sets[i].z.rows).colwise() *= factors.transpose();
  };
  const auto correlations = [&](Index i, Index j) -> RowVector {
    return (scores_of_set(i) * scores_of_set(j)).rowwise().sum().min(1.0).transpose();
  };
  for (Index i = 0; i < m; ++i) {
    const auto own = weights.block(0, sets[i].first, k, sets[i].z.rows);
    if (k > 2) multiply(scores.middle_rows(i * k, k), own, sets[i].z);
    for (Index c = 0; c < k && k <= 2; ++c) {  // By rows, of which sparse weights need few.
      const Scratch local;
      Index* used = local->take<Index>(own.cols);
      double* factors = local->take<double>(own.cols);
      std::size_t count = 0;
      for (Index j = 0; j < own.cols; count += own(c, j++) != 0 ? 1 : 0) {
        used[count] = j;
        factors[count] = own(c, j);
      }
      add_rows(sets[i].z, {used, count}, factors, scores.row(i * k + c));
    }
    scale_pairs(i, inverse_or_zero(scores_of_set(i).square().rowwise().sum().sqrt().transpose()));
  }
  if (m == 2) scale_pairs(1, (correlations(0, 1) < 0).select(-1.0, RowVector::Ones(k)));

  RowVector signs;
  for (Index i = 0; i < m; ++i) {
    const Scratch local;
    // Cross-loadings are with the sum of the other sets' scores.
    const auto both = zeros(local, 2 * k, all.cols);
    auto others = as_array(both).bottomRows(k);
    as_array(both).topRows(k) = scores_of_set(i);
    for (Index j = 0; j < m; ++j) {
      const RowVector pairwise = correlations(i, j);
      if (layout.pairwise > 0)
        field_of(record, layout.pairwise, k, m * m).col(i * m + j) = pairwise.transpose();
      if (j == i) continue;
      others += scores_of_set(j);
      as_vector(record + layout.correlations, k) += pairwise / work_of(m, m - 1);
    }
    others.colwise() *=
        inverse_or_zero(others.square().rowwise().sum().sqrt().transpose()).transpose();
    const auto loadings = for_scores_only ? zeros(local, sets[i].z.rows, 2 * k)
                                          : product(local, sets[i].z, transposed_copy(local, both));
    if (i == 0) signs = for_scores_only ? RowVector::Ones(k) : leading_signs(loadings.left(k));
    const SideLayout& at = layout.sides[i > 0 ? 1 : 0];
    const Index place = i > 0 ? sets[i].first - layout.sides[0].cols : 0;
    const auto field = [&](Index offset) {
      return field_of(record, offset + place * k, loadings.rows, k);
    };
    field(at.loadings) =
        (as_array(loadings).leftCols(k).rowwise() * signs).min(1.0).max(-1.0) + 0.0;
    field(at.cross_loadings) =
        (as_array(loadings).rightCols(k).rowwise() * signs).min(1.0).max(-1.0) + 0.0;
    auto own = as_array(weights).middleCols(sets[i].first, loadings.rows);
    own.colwise() *= signs.transpose();
    field(at.weights) =
        (own.rowwise() * inverse_or_zero(as_vector(sets[i].std, loadings.rows))).transpose() + 0.0;
    if (i < 2)
      write_view_summary<double>(
          {columns_[i], {}, {}, ranks[i], sets[i].ridge.value, is_scaled(sets[i].ridge)}, at,
          record);
    if (layout.sets > 0)
      std::ranges::copy(std::array{work_of(loadings.rows), ranks[i], sets[i].ridge.value},
                        record + layout.sets + 3 * i);
  }
  std::copy_n(values, k, record + layout.penalized_correlations);
  write_counts(problem.sample_size, layout, record);
  record[layout.test_samples] = not_a_number;
  write_confounds(problem, layout, record);
}

}  // namespace cancor
