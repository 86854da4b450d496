#include "whitening/factors.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/svd.hpp"

namespace cancor {
namespace {

template <class T>
T pivot_count(const Matrix<T>& upper) {
  T count = 0.0;
  for (Index j = 0; j < upper.rows; ++j) count += indicator(upper(j, j) > 0.0);
  return count;
}

template <class T>
T mean_of(const T* values, Index size) {
  return std::accumulate(values, values + size, T(0.0)) / work_of(size);
}

/// So that a problem's result does not depend on what those in the other lanes need.
template <class T>
void assign_where(MaskOf<T> wanted, const Matrix<T>& to, const Matrix<T>& from) {
  for (Index i = 0; i < to.rows; ++i) {
    for (Index j = 0; j < to.packs(); ++j) {
      to.pack_row(i)[j] = select(Mask(wanted), from.pack_row(i)[j], to.pack_row(i)[j]);
    }
  }
}

/// A copy of the products in which only the `chosen` columns can be pivots, unless that is null.
template <class T>
Matrix<T> with_pivots(Arena& arena, const Matrix<T>& products, const bool* chosen) {
  const auto out = copied(arena, products);
  for (Index j = 0; chosen != nullptr && j < out.rows; ++j) {
    if (!chosen[j]) out(j, j) = 0.0;
  }
  return out;
}

/// Rows of coefficients for the summed columns, as coefficients for those of Z.
template <class T>
Matrix<T> for_columns(Arena& arena, const SideGram<T>& gram, const Matrix<T>& rows, Part shape) {
  if constexpr (!in_lanes<T>) {
    if (gram.basis != nullptr) {
      return product(arena, rows, transposed_copy(arena, gram.basis->from_columns),
                     {.left = shape, .right = Part::lower});
    }
  }
  return rows;
}

/// The reverse.
template <class T>
Matrix<T> for_summed(Arena& arena, const SideGram<T>& gram, const Matrix<T>& rows) {
  if constexpr (!in_lanes<T>) {
    if (gram.basis != nullptr) {
      return product(arena, rows, transposed_copy(arena, gram.basis->to_columns),
                     {.right = Part::lower});
    }
  }
  return rows;
}

/// Q'Z from Q'U.
template <class T>
Matrix<T> coordinates(Arena& arena, const SideGram<T>& gram, const Matrix<T>& rows, Part shape) {
  if constexpr (!in_lanes<T>) {
    if (gram.basis != nullptr) {
      return product(arena, rows, gram.basis->to_columns, {.left = shape, .right = Part::upper});
    }
  }
  return rows;
}

template <class T>
PlainSum<T> plain_sum_of(Arena& arena, const SideGram<T>& gram, const Purpose<T>& purpose) {
  const auto squared_length = [&](const Matrix<T>& direction) {
    const Scratch scratch;
    const auto row = for_summed(scratch, gram, direction);
    T error = 0.0;
    for (Index j = 0; j < row.cols; ++j) error += row(0, j) * row(0, j) * gram.summed_square(j);
    return dot(product(scratch, row, gram.products).data, row.data, row.cols) +
           2 * product_rounding * gram.sample_size.error_growth * error;
  };
  return plain_sum<T>(arena, gram.columns, purpose.evidences, purpose.penalised, squared_length);
}

/// The Cholesky factorisation of a side's products, less the columns that seem to depend on others.
template <class T>
class Elimination {
 public:
  /// Only the `chosen` columns may be pivots, unless that is null.
  Elimination(Arena& arena, const SideGram<T>& gram, const Purpose<T>& purpose, const bool* chosen)
      : arena_(arena),
        gram_(gram),
        purpose_(purpose),
        size_(gram.columns.size()),
        thresholds_(squared_thresholds(arena, gram.columns)),
        reordered_(chosen != nullptr) {
    const auto pivots = with_pivots(arena, gram.products, chosen);
    cholesky_ = cholesky(arena, pivots, chosen == nullptr ? smallest_pivot() : T(0.0));
    for (Index j = 0; j < size_; ++j) varying_ += indicator(gram.columns.gain[j] > 0.0);
    rank_ = pivot_count(cholesky_.upper);
    has_nulls_ = any(rank_ < varying_);
    error_ = bound_error(gram, cholesky_.inverse, cholesky_.inverse, {}, infinity);
    // A short sum needs an eigenvalue under 1/25, and so a trace of the inverse over this.
    const T weak = (varying_ + 22.0) * error_.per_weight;
    if (has_nulls_ || gram.basis != nullptr || any(error_.any_pair > weak)) {
      sum_ = plain_sum_of(arena, gram, purpose);
      if (any(sum_.is_noise)) skip_for_sum();
    }
  }

  /// A null direction's pivot is its squared length, times about the number of its columns.
  T smallest_pivot() const {
    const double rounding = gram_.basis == nullptr ? product_rounding / 2 : 0;
    return min(work_of(8, size_) * (rounding + mean_of(thresholds_, size_)), 1e-9);
  }

  bool has_nulls() const { return has_nulls_; }

  Factors<T> factors() {
    Factors<T> out{cholesky_.upper, {}, cholesky_.inverse, {}, rank_, !has_nulls_};
    out.doubtful = !error_.resolves();
    if (has_nulls_ && any(!out.doubtful)) drop_nulls(out);
    if (!any(!out.doubtful)) return out;
    const auto shape = [&](Part part) { return out.triangular ? part : Part::full; };
    out.to_weights = for_columns(arena_, gram_, out.map, shape(Part::lower));
    out.to_loadings = coordinates(arena_, gram_, out.to_loadings, shape(Part::upper));
    out.error = error_;
    out.error.allowed = purpose_.tolerance;
    if (!purpose_.rank_only && (has_nulls_ || any(!out.error.holds()))) {
      out.error = bound_error(gram_, out.map, out.to_weights,
                              is_rough() ? Matrix<T>{} : out.to_loadings, purpose_.tolerance);
      if (has_nulls_ && gram_.basis == nullptr) {
        out.error.magnify(
            max(min(error_.typical / out.error.typical, most_copies(gram_.products)), 1.0));
      }
    }
    out.doubtful = out.doubtful || !is_clear_of_noise(out.to_weights, thresholds_, out.noise_share);
    return out;
  }

 private:
  /// Beside the errors of such sums, the allowance for kappa is not worth finding.
  bool is_rough() const { return !in_lanes<T> && purpose_.evidences[0]->sums_are_rough; }

  MaskOf<T> is_dependent(Index j) const {
    return cholesky_.upper(j, j) == 0.0 && gram_.columns.gain[j] > 0.0;
  }

  /// Makes the last column that counts in the plain sum a dependent one.
  void skip_for_sum() {
    T largest = 0.0;
    for (Index j = 0; j < size_; ++j) largest = max(largest, sum_.direction(0, j));
    for (Index j = 0; j < size_; ++j) {
      const auto counts = sum_.is_noise && sum_.direction(0, j) > 1e-3 * largest;
      last_in_sum_ = select(counts, work_of(j), last_in_sum_);
    }
    has_nulls_ = true;
    MaskOf<T> taken = false;
    const auto pivots = copied(arena_, gram_.products);
    for (Index j = 0; j < size_; ++j) {
      const auto is_last = last_in_sum_ == work_of(j);
      taken = taken || (is_last && !is_dependent(j));
      pivots(j, j) = select(is_last || is_dependent(j), 0.0, pivots(j, j));
    }
    if (!any(taken)) return;
    cholesky_ = cholesky(arena_, pivots, T(0.0));
    rank_ = pivot_count(cholesky_.upper);
    error_ = bound_error(gram_, cholesky_.inverse, cholesky_.inverse, {}, infinity);
  }

  /// Rows for the summed columns: the plain sum if it is noise, and for each other dependent column
  /// what the pivots leave of it.
  Matrix<T> null_directions() const {
    const auto has_row = [&](Index j) { return is_dependent(j) && !(last_in_sum_ == work_of(j)); };
    const Index first = any(sum_.is_noise) ? 1 : 0;
    Index count = first;
    for (Index j = 0; j < size_; ++j) count += any(has_row(j));
    const auto nulls = zeros<T>(arena_, count, size_);
    const Scratch scratch(arena_);
    const auto products = zeros<T>(scratch, count, size_);
    if (first > 0)
      add_row(nulls, 0, indicator(sum_.is_noise), for_summed(scratch, gram_, sum_.direction), 0);
    for (Index j = 0, next = first; j < size_; ++j) {
      if (!any(has_row(j))) continue;
      nulls(next, j) = indicator(has_row(j));
      add_row(products, next, nulls(next, j), gram_.products, j);
      ++next;
    }
    const auto images = product(scratch, cholesky_.inverse, transposed_copy(scratch, products),
                                {.left = Part::lower});
    multiply(nulls, transposed(images), cholesky_.inverse,
             {.update = Update::subtract, .right = Part::lower});
    return nulls;
  }

  /// Makes the rows orthonormal as directions of Z, and returns where they prove dependent.
  MaskOf<T> orthonormalise(const Matrix<T>& nulls) const {
    MaskOf<T> dependent = false;
    for (Index pass = 0; pass < std::min<Index>(nulls.rows, 2); ++pass) {
      const Scratch scratch(arena_);
      const auto columns = transposed_copy(scratch, for_columns(scratch, gram_, nulls, Part::full));
      const auto products = cross_product(scratch, columns, columns, {.result = Part::upper});
      T* squares = zero_vector<T>(scratch, nulls.rows);
      for (Index i = 0; i < nulls.rows; ++i) squares[i] = products(i, i);
      const auto [upper, inverse] = cholesky(scratch, products, T(0.0));
      for (Index i = 0; i < nulls.rows; ++i) {
        dependent = dependent || upper(i, i) * upper(i, i) < 1e-11 * squares[i];
      }
      multiply(nulls, inverse, copied(scratch, nulls), {.left = Part::lower});
    }
    return dependent;
  }

  /// The verdict on the nulls of one problem, given as rows for Z and for the summed columns.
  Verdict judge(Index which, const Matrix<T>& nulls, const Matrix<T>& summed) const {
    const Scratch scratch;
    const auto all = matrix_in_lane(scratch, nulls, which);
    Index count = 0;
    for (Index i = 0; i < all.rows; ++i) {
      if (dot(all.row(i), all.row(i), size_) > 0)
        copy(all.middle_rows(i, 1), all.middle_rows(count++, 1));
    }
    if (count == 0) return Verdict::zero;
    if (count == 1 && lane(sum_.is_noise, which)) return Verdict::noise;
    const PlainSum<double> sum{matrix_in_lane(scratch, sum_.direction, which),
                               lane(sum_.allowance, which), lane(sum_.is_noise, which)};
    Matrix<double> images;
    const Columns<double>* columns = nullptr;
    if constexpr (!in_lanes<T>) {
      columns = &gram_.columns;
      if (gram_.basis != nullptr) {
        images = product(scratch, product(scratch, summed, gram_.products),
                         transposed_copy(scratch, summed));
      }
    }
    return judge_nulls(all.top(count), images, *purpose_.evidences[which], sum, columns);
  }

  /// Whether taking so much of the null directions out of the weights adds a real part to a score.
  MaskOf<T> is_swamped(const Matrix<T>& along, const Matrix<T>& nulls) const {
    const Scratch scratch(arena_);
    const auto squares = zeros<T>(scratch, 1, nulls.rows);
    column_dots(along, along, squares.data);
    const auto weighted = copied(scratch, nulls);
    scale_columns(weighted, thresholds_);
    T added = 0.0;
    for (Index i = 0; i < nulls.rows; ++i)
      added += squares(0, i) * dot(weighted.row(i), nulls.row(i), size_);
    return added > 0.01;
  }

  void drop_nulls(Factors<T>& out) const {
    const auto summed = null_directions();
    out.doubtful = out.doubtful || orthonormalise(summed);
    out.nulls = for_columns(arena_, gram_, summed, Part::full);
    // Rounding leaves so much of the other directions in a null one, which would then seem real.
    if (gram_.basis == nullptr) {
      const auto blurred = error_.any_pair * (epsilon / 16) > mean_of(thresholds_, size_);
      out.doubtful = out.doubtful || (blurred && rank_ + indicator(sum_.is_noise) < varying_);
    }
    const T verdicts = from_lanes<T>([&](Index l) {
      const bool wanted = purpose_.evidences[l] != nullptr && !lane(out.doubtful, l);
      return work_of(static_cast<int>(wanted ? judge(l, out.nulls, summed) : Verdict::zero));
    });
    const auto is = [&](Verdict verdict) { return verdicts == work_of(static_cast<int>(verdict)); };
    out.doubtful = out.doubtful || is(Verdict::real);
    if (purpose_.rank_only || !any(!out.doubtful)) return;

    // Weights of least norm have no part along a null direction.
    const Scratch scratch(arena_);
    const auto weights = for_columns(scratch, gram_, out.map, Part::lower);
    const auto along = product(scratch, weights, transposed_copy(scratch, out.nulls));
    multiply(out.map, along, summed, {Update::subtract});
    out.doubtful =
        out.doubtful || (is(Verdict::noise) && !sum_.is_noise && is_swamped(along, out.nulls));
    // That changes the scores by the nulls' length, and a poor choice of pivots leaves its error.
    const auto redone =
        rank_ < varying_ && !out.doubtful &&
        (reordered_ || is(Verdict::noise) || error_.any_pair > default_tolerance / 16);
    if (!any(redone)) return;
    const auto images = product(scratch, out.map, gram_.products);
    const auto [upper, inverse] = cholesky(
        scratch,
        product(scratch, images, transposed_copy(scratch, out.map), {.result = Part::upper}),
        T(0.25));
    out.doubtful = out.doubtful || (redone && pivot_count(upper) < rank_);
    assign_where<T>(redone, out.map, product(scratch, inverse, out.map, {.left = Part::lower}));
    assign_where<T>(redone, out.to_loadings,
                    product(scratch, inverse, images, {.left = Part::lower}));
  }

  Arena& arena_;
  const SideGram<T>& gram_;
  const Purpose<T>& purpose_;
  Index size_;
  T* thresholds_;
  bool reordered_;  // Whether a dependent column may depend on later ones.
  Cholesky<T> cholesky_;
  T varying_ = 0.0;
  T rank_;
  bool has_nulls_;
  ErrorBound<T> error_;  // Of the pivots' columns alone.
  PlainSum<T> sum_;
  T last_in_sum_ = -1.0;
};

Factors<double> in_doubt() { return {{}, {}, {}, {}, 0, false, {}, 0, true}; }

/// The rank rule in full, for Z = Q factor and Q = U map'. An empty map stands for Q = U.
Factors<double> by_svd(Arena& arena, const Matrix<double>& factor, const Matrix<double>& map,
                       const Columns<double>& columns, const PlainSum<double>& sum) {
  auto nulls = noise_directions(arena, factor, columns, sum);
  const Index rank = columns.size() - nulls.rows;
  const auto decompose_rest = [&] {
    const auto restricted = copied(arena, factor);
    project_out(restricted, nulls);
    return svd(arena, restricted);
  };
  Svd parts = decompose_rest();
  // Columns of very unequal noise leave a little of the other directions in the null ones.
  const auto leaks =
      product(arena, parts.left.top(rank), product(arena, factor, transposed_copy(arena, nulls)));
  for (Index i = 0; i < rank; ++i) scale_row(leaks, i, 1 / parts.values[i]);
  const double leaked = sqrt(sum_of_squares(leaks));
  if (!sum.is_noise && leaked > default_tolerance && (leaked < 1e-3 || leaked > 0.1)) {
    if (leaked < 1e-3) {
      multiply(nulls, transposed(leaks), parts.right.top(rank), {Update::subtract});
    } else {  // A real direction is shorter than the noise of others: keep the least noisy weights.
      scale_columns(nulls, squared_thresholds(arena, columns));
    }
    nulls = svd(arena, nulls).right;
    parts = decompose_rest();
  }
  const auto left = parts.left.top(rank);
  Factors<double> out{product(arena, left, factor), parts.right.top(rank),
                      map.rows == 0 ? left : product(arena, left, map), nulls, work_of(rank)};
  for (Index i = 0; i < rank; ++i) scale_row(out.to_weights, i, 1 / parts.values[i]);
  is_clear_of_noise(out.to_weights, squared_thresholds(arena, columns), out.noise_share);
  return out;
}

/// The same from a side's products, if they resolve every direction that is not zero.
Factors<double> by_svd(Arena& arena, const SideGram<double>& gram, const Purpose<double>& purpose,
                       const bool* chosen) {
  const double zero = arithmetic_noise * arithmetic_noise;
  const auto pivots = with_pivots(arena, gram.products, chosen);
  const auto [upper, inverse] = cholesky(arena, pivots, zero / 16);
  bool resolved = bound_error(gram, inverse, inverse, {}, infinity).resolves();
  for (Index j = 0; j < upper.rows; ++j) {
    resolved &= upper(j, j) > 0 || product_rounding * gram.summed_square(j) < zero / 16;
  }
  if (chosen == nullptr && !resolved) return in_doubt();
  const auto factor = chosen == nullptr ? coordinates(arena, gram, upper, Part::upper)
                                        : product(arena, inverse, gram.products);
  const auto sum = plain_sum_of(arena, gram, purpose);
  Factors<double> out{
      factor, for_columns(arena, gram, inverse, Part::lower), inverse, {}, pivot_count(upper),
      true};
  // Pivots that seemed to be null may all have proved real.
  if (out.rank < work_of(gram.columns.varying()) || sum.is_noise ||
      !is_clear_of_noise(out.to_weights, squared_thresholds(arena, gram.columns),
                         out.noise_share)) {
    out = by_svd(arena, factor, inverse, gram.columns, sum);
  }
  out.error = bound_error(gram, out.map, out.to_weights, out.to_loadings, purpose.tolerance);
  return out;
}

/// The pivot under which a column of given covariances is dependent.
double smallest_given_pivot(const SideGram<double>& gram) {
  const Scratch scratch;
  return 2 * mean_of(squared_thresholds(scratch, gram.columns), gram.columns.size());
}

/// What one problem tries when the columns, taken in their own order, leave the rank in doubt.
Factors<double> factorise_further(Arena& arena, const SideGram<double>& gram,
                                  const Purpose<double>& purpose,
                                  const Elimination<double>& first) {
  const RankEvidence& evidence = *purpose.evidences[0];
  if (evidence.sums_are_all) {
    const bool* chosen = independent_columns(arena, gram.products, smallest_given_pivot(gram));
    const auto out = Elimination(arena, gram, purpose, chosen).factors();
    return out.doubtful ? by_svd(arena, gram, purpose, chosen) : out;
  }
  if (first.has_nulls() && gram.basis == nullptr) {
    const bool* chosen = independent_columns(arena, gram.products, first.smallest_pivot());
    const auto out = Elimination(arena, gram, purpose, chosen).factors();
    if (!out.doubtful) return out;
  }
  return by_svd(arena, gram, purpose, nullptr);
}

}  // namespace

template <class T>
Factors<T> factorise(Arena& arena, const SideGram<T>& gram, const Purpose<T>& purpose) {
  if constexpr (in_lanes<T>) {
    return Elimination(arena, gram, purpose, nullptr).factors();
  } else {
    const RankEvidence& evidence = *purpose.evidences[0];
    if (evidence.sums_are_all && purpose.rank_only && gram.columns.size() > 64) {
      const bool* chosen = independent_columns(arena, gram.products, smallest_given_pivot(gram));
      return {{}, {}, {}, {}, work_of(std::count(chosen, chosen + gram.columns.size(), true))};
    }
    if (gram.basis != nullptr) verify_noise(gram.columns, gram.sample_size, evidence);
    Elimination first(arena, gram, purpose, nullptr);
    if (evidence.sums_are_rough && first.has_nulls()) return in_doubt();
    const auto out = first.factors();
    if (!out.doubtful || evidence.sums_are_rough) return out;
    if (verify_noise(gram.columns, gram.sample_size, evidence))
      return factorise(arena, gram, purpose);
    return factorise_further(arena, gram, purpose, first);
  }
}

// Z'Z less its rounding error and the thresholds is then positive definite.
template <class T>
MaskOf<T> has_full_rank(const SideGram<T>& gram) {
  const Scratch scratch;
  const auto margin = copied(scratch, gram.products);
  const T* thresholds = squared_thresholds(scratch, gram.columns);
  const T* errors = product_errors(scratch, gram);
  for (Index j = 0; j < margin.rows; ++j) margin(j, j) -= thresholds[j] + errors[j];
  factorise_in_place(margin);
  MaskOf<T> full = !plain_sum_of<T>(scratch, gram, {{}, 0, true}).is_noise;
  for (Index j = 0; j < margin.rows; ++j) {
    full = full && (margin(j, j) > 0.0 || gram.columns.gain[j] == 0.0);
  }
  return full;
}

Factors<double> factorise_triangle(Arena& arena, const Matrix<double>& upper,
                                   const Columns<double>& columns, const Purpose<double>& purpose) {
  const Index size = columns.size();
  const auto sum = plain_sum(arena, upper, columns, purpose.evidences, purpose.penalised);
  bool regular = !sum.is_noise;
  // In a stream, a column can prove constant after it took a row.
  for (Index j = 0; j < size; ++j) {
    regular &= columns.gain[j] > 0 ? abs(upper(j, j)) > arithmetic_noise
                                   : dot(upper.row(j), upper.row(j), size) == 0;
  }
  Factors<double> out{upper, {}, zeros(arena, size, size), {}, work_of(columns.varying()), true};
  if (regular) {
    out.to_weights = transposed_copy(arena, triangular_inverse(arena, upper));
    for (Index j = 0; j < size; ++j) out.map(j, j) = indicator(columns.gain[j] > 0);
    regular =
        is_clear_of_noise(out.to_weights, squared_thresholds(arena, columns), out.noise_share);
  }
  if (!regular) out = by_svd(arena, upper, {}, columns, sum);
  // A QR errs by eps kappa, which the bound always allows.
  out.error.any_pair = 4 * epsilon * sqrt(sum_of_squares(out.to_weights));
  out.error.allowed = max(out.error.any_pair, purpose.tolerance);
  return out;
}

template Factors<double> factorise(Arena&, const SideGram<double>&, const Purpose<double>&);
template Factors<Lanes> factorise(Arena&, const SideGram<Lanes>&, const Purpose<Lanes>&);
template bool has_full_rank(const SideGram<double>&);
template Mask has_full_rank(const SideGram<Lanes>&);

}  // namespace cancor
