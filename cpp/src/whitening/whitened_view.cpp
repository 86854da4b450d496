#include "whitening/whitened_view.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {
namespace {

template <class T>
ViewWhitening<T> unpenalised(const Factors<T>& factors, const Columns<T>& columns) {
  return {{.columns = columns,
           .to_weights = factors.to_weights,
           .to_loadings = factors.to_loadings,
           .rank = factors.rank,
           .reg = 0.0,
           .triangular = factors.triangular,
           .error = factors.error,
           .noise_share = factors.noise_share},
          factors.map,
          factors.doubtful};
}

}  // namespace

template <class T>
ViewWhitening<T> whiten(Arena& arena, const SideGram<T>& gram, T reg, bool scaled,
                        RankEvidences evidences, double tolerance) {
  const Columns<T>& columns = gram.columns;
  if (!any(reg > 0.0))
    // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): factors point only into the arena.
    return unpenalised(factorise<T>(arena, gram, {evidences, tolerance}), columns);

  const Index size = columns.size();
  const auto penalty = penalty_of(reg, scaled, columns.std, size);
  const auto penalised = copied(arena, gram.products);
  T varying = 0.0;
  for (Index j = 0; j < size; ++j) {
    scale_row(penalised, j, penalty.keep);
    penalised(j, j) += penalty.on_column(columns.std[j]);
    varying += indicator(columns.gain[j] > 0.0);
  }
  ViewWhitening<T> out{{columns, {}, gram.products, varying, reg, scaled, true, true}, {}};
  if (any(!has_full_rank(gram) || reg == 0.0)) {
    const Scratch scratch(arena);
    const auto factors = factorise<T>(scratch, gram, {evidences, tolerance, reg > 0.0, true});
    out.side.rank = factors.rank;
    out.doubtful = factors.doubtful || (reg == 0.0 && factors.rank < varying);
    // The solution avoids null directions anyway; filling them keeps a tiny ridge well-conditioned.
    if (scaled && factors.nulls.rows > 0 && any(!out.doubtful)) {
      multiply(penalised, transposed(factors.nulls), factors.nulls, {Update::add});
    }
  }
  const auto [upper, inverse] = cholesky(arena, penalised, T(0.0));
  out.map = out.side.to_weights = inverse;
  out.side.error = bound_error(gram, inverse, inverse, {}, tolerance);
  if (any(out.side.rank < varying)) out.side.error.magnify(most_copies(gram.products));
  for (Index j = 0; j < size; ++j) {
    const auto lost = columns.gain[j] > 0.0 && !(upper(j, j) > 0.0);
    out.side.error.any_pair = select(lost, not_a_number, out.side.error.any_pair);
  }
  return out;
}

// The penalty is more rows, one for each column.
ViewWhitening<double> whiten(Arena& arena, const Factors<double>& factors,
                             const Columns<double>& columns, double reg, bool scaled) {
  ViewWhitening<double> out = unpenalised(factors, columns);
  if (reg == 0) return out;
  const Index size = columns.size();
  const Matrix<double>& upper = factors.to_loadings;
  const auto penalty = penalty_of(reg, scaled, columns.std, size);
  const auto penalised = copied(arena, upper);
  const auto added = zeros(arena, size, size);
  for (Index j = 0; j < size; ++j) {
    scale_row(penalised, j, sqrt(penalty.keep));
    added(j, j) = sqrt(penalty.on_column(columns.std[j]));
  }
  append_rows(penalised, added, Part::upper);
  const auto inverse = triangular_inverse(arena, penalised);
  const auto scores = product(arena, upper, inverse, {.left = Part::upper, .right = Part::upper});
  out.map = cross_product(arena, scores, factors.map, {.left = Part::lower, .right = Part::lower});
  out.side.to_weights = transposed_copy(arena, inverse);
  out.side.to_loadings =
      cross_product(arena, scores, upper, {.left = Part::lower, .right = Part::upper});
  out.side.reg = reg;
  out.side.scaled = scaled;
  // These loadings err by eps whatever their size, which only pairs of tiny variance notice.
  out.side.error.per_weight = epsilon;
  return out;
}

template <class T>
Matrix<T> whitened_cross(Arena& arena, const Matrix<T>& between, const ViewWhitening<T>& x,
                         const ViewWhitening<T>& y) {
  const auto k = matrix<T>(arena, x.map.rows, y.map.rows);
  const Scratch scratch(arena);
  const auto shape = [](const ViewWhitening<T>& of, Part part) {
    return of.side.triangular ? part : Part::full;
  };
  const auto cost = [](const Matrix<T>& first, const Matrix<T>& second) {
    return work_of(first.rows, second.cols, first.cols + second.rows);
  };
  if (cost(x.map, y.map) < cost(y.map, x.map)) {
    const auto half =
        product(scratch, x.map, transposed_copy(scratch, between), {.left = shape(x, Part::lower)});
    multiply(k, half, transposed_copy(scratch, y.map), {.right = shape(y, Part::upper)});
  } else {
    const auto half = product(scratch, y.map, between, {.left = shape(y, Part::lower)});
    multiply(k, x.map, transposed_copy(scratch, half), {.left = shape(x, Part::lower)});
  }
  return k;
}

template ViewWhitening<double> whiten(Arena&, const SideGram<double>&, double, bool, RankEvidences,
                                      double);
template ViewWhitening<Lanes> whiten(Arena&, const SideGram<Lanes>&, Lanes, bool, RankEvidences,
                                     double);
template Matrix<double> whitened_cross(Arena&, const Matrix<double>&, const ViewWhitening<double>&,
                                       const ViewWhitening<double>&);
template Matrix<Lanes> whitened_cross(Arena&, const Matrix<Lanes>&, const ViewWhitening<Lanes>&,
                                      const ViewWhitening<Lanes>&);

}  // namespace cancor
