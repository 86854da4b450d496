#include "cancor/similarity.hpp"

#include "data/side_by_side.hpp"
#include "fitting/centred_data.hpp"
#include "fitting/one_view.hpp"
#include "pairs/degeneracy.hpp"
#include "pairs/pairs.hpp"
#include "runtime/message.hpp"
#include "whitening/row_space.hpp"

namespace cancor {
namespace {

struct Layer {
  /// (n, r): orthonormal scores. For CKA of wide layers, the products of the rows.
  Matrix<double> values;
  Matrix<double>
      with_columns;  ///< (r, cols): for PWCCA, the scores' products with the centred columns.
  double norm = 1;   ///< For CKA, |X'X|.
  Reader centred{};  ///< For CKA, which keeps no copy of a tall layer.
};

Layer prepare(Arena& arena, const Table& table, Measure measure, bool by_rows) {
  const Rows rows{{table.rows}, nullptr, work_of(table.rows), work_of(table.rows)};
  const SampleSize<double> sample_size = sample_size_of(rows);
  Reader reader(arena, table, rows, "it");
  reader.guess_shift();
  Layer out;
  if (measure == Measure::svcca) {
    out.values =
        principal_scores(arena, view_products(arena, reader, sample_size, {1, false, false}),
                         default_tolerance, 0.99)
            .scores;
    return out;
  }
  if (measure != Measure::cka) {
    const auto [side, scores] = factorise(arena, view_products(arena, reader, sample_size, {}));
    Index* live = arena.take<Index>(scores.cols);
    out.values = scores;
    if (side.rank < work_of(scores.cols)) {  // Dependent columns leave scores that are zero.
      const auto all = transposed_copy(arena, scores);
      Selection kept{0, live};
      for (Index j = 0; j < all.rows; ++j) {
        if (dot(all.row(j), all.row(j), all.cols) > 0.5) live[kept.count++] = j;
      }
      out.values = transposed_copy(arena, take_rows(arena, all, kept));
    }
    if (measure == Measure::cca) return out;
    const Reader centred =
        reader.standardised(side.columns.state, gains_in_metric(arena, side.columns, false));
    out.with_columns = basis_products(arena, centred, out.values);
    return out;
  }
  if (by_rows) {
    out.values = row_products(arena, reader, surveyed_columns(arena, reader, sample_size), false);
    out.norm = sqrt(sum_of_squares(out.values));
    return out;
  }
  const auto gram = correlate_side(arena, cancor::measure(arena, reader, nullptr, sample_size), 0);
  out.centred =
      reader.standardised(gram.columns.state, gains_in_metric(arena, gram.columns, false));
  const auto ratios = as_vector(ratios_of(arena, gram.columns, false), table.cols);
  out.norm =
      ((as_array(gram.products).rowwise() * ratios).colwise() * ratios.transpose()).matrix().norm();
  return out;
}

double compare(const Layer& x, const Layer& y, Measure measure, bool by_rows) {
  const Scratch scratch;
  if (by_rows) return (as_array(x.values) * as_array(y.values)).sum() / x.norm / y.norm;
  if (measure == Measure::cka) {
    const auto between =
        cross_products<double>(scratch, SideBySide(x.centred, &y.centred).stream());
    return as_array(between).square().sum() / x.norm / y.norm;
  }
  const auto k = cross_product(scratch, x.values, y.values);
  const Index rank = std::min(k.rows, k.cols);
  const auto pairs = leading_pairs(scratch, k, rank, work_of(rank),
                                   measure == Measure::pwcca ? Wanted::vectors : Wanted::values);
  const RowVector correlations = as_vector(pairs.values, rank).min(1.0);
  if (measure != Measure::pwcca) return correlations.mean();
  const RowVector weights = as_array(cross_product(scratch, pairs.vectors[0], x.with_columns))
                                .abs()
                                .rowwise()
                                .sum()
                                .transpose();
  return (weights * correlations).sum() / weights.sum();
}

}  // namespace

std::vector<double> similarity(std::span<const Table> a, std::span<const Table> b, Measure measure,
                               const Execution& execution) {
  std::vector<Table> tables(a.begin(), a.end());
  tables.insert(tables.end(), b.begin(), b.end());
  if (tables.empty()) return {};
  const Call call(execution);
  const Index n = tables[0].rows;
  const bool by_rows =
      measure == Measure::cka &&
      std::ranges::any_of(tables, [n](const Table& table) { return table.cols > n; });
  std::vector<Arena> rooms(tables.size());
  std::vector<Layer> layers(tables.size());
  const auto naming = [](Index layer, const auto& action) {
    try {
      action();
    } catch (Error& error) {
      error.problem = layer;
      error.prefix(message("problem ", layer, ": "));
      throw;
    }
  };
  const double work = work_of(n, tables[0].cols + lanes, tables[0].cols + 100);
  parallel_over_problems(std::ssize(tables), work_of(tables.size(), work), [&](Index i) {
    naming(i, [&] {
      if (tables[i].rows != n)
        throw Error(message("it has ", tables[i].rows, " rows, but the first has ", n,
                            "; each needs the same ones"));
      if (tables[i].cols == 0) throw Error("it has no columns");
      require_two_rows(work_of(n));
      layers[i] = prepare(rooms[i], tables[i], measure, by_rows);
      if (measure == Measure::cka ? layers[i].norm == 0 : layers[i].values.cols == 0)
        throw Error("every column of it is constant");
    });
  });
  const Index height = std::ssize(a);
  const Index width = b.empty() ? height : std::ssize(b);
  const bool symmetric = b.empty() && measure != Measure::pwcca;
  std::vector<double> out(height * width, 1.0);
  std::vector<std::pair<Index, Index>> pairs;
  for (Index i = 0; i < height; ++i) {
    for (Index j = symmetric ? i : 0; j < width; ++j) {
      const std::array ranks{work_of(layers[i].values.cols),
                             work_of(layers[b.empty() ? j : height + j].values.cols)};
      if (measure != Measure::cka && !solvable<double>(ranks, {0, 0}, work_of(n - 1))) {
        naming(ranks[0] >= ranks[1] ? i : (b.empty() ? j : height + j), [&] {
          throw DegenerateError(
              message("ranks of ", ranks[0], " and ", ranks[1], " in ", n,
                      " rows force correlations of 1; use more rows, or measure=\"cka\""));
        });
      }
      if (!b.empty() || i != j) pairs.emplace_back(i, j);
    }
  }
  parallel_over_problems(std::ssize(pairs), work_of(pairs.size(), work), [&](Index task) {
    const auto [i, j] = pairs[task];
    out[i * width + j] = compare(layers[i], layers[b.empty() ? j : height + j], measure, by_rows);
    if (symmetric) out[j * width + i] = out[i * width + j];
  });
  return out;
}

}  // namespace cancor
