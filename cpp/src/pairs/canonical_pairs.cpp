#include "pairs/canonical_pairs.hpp"

#include "pairs/pairs.hpp"
#include "runtime/parallel.hpp"
#include "whitening/row_space.hpp"

namespace cancor {
namespace {

/// A Pack of components within the unpadded rows of a record.
template <class T>
struct Strip {
  Index first;
  Index width;

  CANCOR_INLINE Pack get(const T* row) const {
    if constexpr (in_lanes<T>) {
      return row[first];
    } else {
      return Pack::load_first<double>(row + first, width);
    }
  }
  CANCOR_INLINE void put(T* row, Pack values) const {
    if constexpr (in_lanes<T>) {
      row[first] = values;
    } else {
      values.store_first(row + first, width);
    }
  }
  Pack positions() const {
    return (in_lanes<T> ? Pack(0.0) : Pack::positions()) + static_cast<double>(first);
  }
};

/// Weights and loadings for the columns of Z, before scaling and sign.
template <class T>
struct Directions {
  Matrix<T> weights;
  Matrix<T> loadings;
  T* to_units;  ///< 1/std, or 0.
};

template <class T>
Directions<T> expand(Arena& arena, const WhitenedView<T>& side, const Matrix<T>& vectors,
                     const SideLayout& at, Index k, T* record) {
  const Part shape = side.triangular ? Part::upper : Part::full;
  const bool lower = side.triangular && !any(side.reg > 0.0);
  Directions<T> out{cross_product(arena, side.to_weights, vectors, {.left = shape}),
                    {},
                    zero_vector<T>(arena, at.cols)};
  out.loadings =
      cross_product(arena, side.to_loadings, side.loadings_from_weights ? out.weights : vectors,
                    {.left = lower ? Part::lower : Part::full});
  for (Index j = 0; j < side.columns.state.packs(); ++j) {
    const Pack std = reinterpret_cast<const Pack*>(side.columns.std)[j];
    reinterpret_cast<Pack*>(out.to_units)[j] = select(std > 0.0, 1.0 / std, 0.0);
  }
  if constexpr (!in_lanes<T>) {
    if (side.wide) {
      const auto for_weights = zeros(arena, out.weights.rows, k);
      const auto for_loadings = zeros(arena, out.weights.rows, k);
      copy_exactly(out.weights, for_weights);
      copy_exactly(out.loadings, for_loadings);
      expand_rows(side, for_weights, for_loadings, record + at.weights, record + at.loadings);
      out.weights = {record + at.weights, at.cols, k, k};
      out.loadings = {record + at.loadings, at.cols, k, k};
    }
  }
  return out;
}

/// The sign that makes the largest loading positive. Of loadings that only rounding tells apart,
/// such as those of a two-level category, the first counts, and is made the largest.
template <class T>
Pack leading_sign(const Matrix<T>& loadings, Strip<T> strip) {
  Pack largest = 0.0;
  for (Index j = 0; j < loadings.rows; ++j) largest = max(largest, abs(strip.get(loadings.row(j))));
  const Pack near = largest * (1 - 1e-12);
  Pack sign = 0.0;
  Mask tied = false;
  for (Index j = 0; j < loadings.rows; ++j) {
    const Pack loading = strip.get(loadings.row(j));
    const Mask leads = abs(loading) >= near && sign == 0.0;
    tied = tied || (leads && abs(loading) < largest);
    sign = select(leads, select(loading < 0.0, -1.0, 1.0), sign);
  }
  for (Index j = 0; j < loadings.rows && any(tied); ++j) {
    const Pack loading = strip.get(loadings.row(j));
    const Mask leads = tied && abs(loading) >= near;
    strip.put(loadings.row(j), select(leads, sign * largest, loading));
    tied = tied && !leads;
  }
  return sign;
}

/// What the sides' errors add to each pair's by mixing it with its neighbours, returned or not.
template <class T>
const T* mixing_errors(Arena& arena, const std::array<WhitenedView<T>, 2>& sides, const T* values,
                       Index count, Index available) {
  T* errors = zero_vector<T>(arena, count);
  const auto holds = holds_for_any_pair(sides);
  const T error = max(sides[0].error.any_pair, sides[1].error.any_pair);
  for (Index c = 0; c < count && any(!holds); ++c) {
    T gap = values[c] - (c + 1 < available ? values[c + 1] : T(0.0));
    if (c > 0) gap = min(gap, values[c - 1] - values[c]);
    errors[c] = select(holds, 0.0, error * error * max(values[0], 1.0) / gap);
  }
  return errors;
}

/// Where a correlation is 1: leaves a lane in doubt, and checks the rows of one problem.
template <class T>
MaskOf<T> check_ones(const std::array<WhitenedView<T>, 2>& sides, const Matrix<T>& k,
                     const SampleSize<T>& sample_size, const T* correlations, Index count) {
  T largest = 0.0;
  for (Index c = 0; c < count; ++c) largest = max(largest, correlations[c]);
  const auto is_one = (sides[0].reg == 0.0 || sides[1].reg == 0.0) && largest >= least_one(sides);
  if constexpr (!in_lanes<T>) {
    if (is_one) require_enough_rows(sides, k, sample_size);
    return false;
  }
  return is_one;
}

}  // namespace

RowVector leading_signs(const Matrix<double>& loadings) {
  RowVector signs(loadings.cols);
  for (Index c = 0; c < loadings.cols; c += lanes) {
    const Strip<double> strip{c, std::min(lanes, loadings.cols - c)};
    strip.put(signs.data(), leading_sign(loadings, strip));
  }
  return signs;
}

template <class T>
void write_view_summary(const WhitenedView<T>& side, const SideLayout& at, T* record) {
  record[at.rank] = side.rank;
  record[at.reg] = side.reg;
  record[at.scaled] = side.scaled ? 1.0 : 0.0;
  const Matrix<T>& state = side.columns.state;
  for (Index j = 0; j < at.cols; j += per_pack<T>) {
    const Strip<T> strip{j, std::min(per_pack<T>, at.cols - j)};
    const auto get = [&](ColumnStats::Row row) { return strip.get(state.row(row)); };
    strip.put(record + at.mean,
              (get(ColumnStats::shift) + (get(ColumnStats::offset) + get(ColumnStats::drift))) /
                  get(ColumnStats::scale));
    strip.put(record + at.std, strip.get(side.columns.std));
  }
}

template <class T>
MaskOf<T> write_pairs(Arena& arena, const std::array<WhitenedView<T>, 2>& sides, const Matrix<T>& k,
                      const SampleSize<T>& sample_size, const Layout& layout, T* record) {
  const std::array ranks{sides[0].rank, sides[1].rank};
  const std::array regs{sides[0].reg, sides[1].reg};
  if constexpr (!in_lanes<T>) require_solvable(ranks, regs, sample_size.dimension);
  const T rank = min(ranks[0], ranks[1]);
  const bool penalised = any(regs[0] > 0.0 || regs[1] > 0.0);
  const bool untested = !any(regs[0] == 0.0 && regs[1] == 0.0) || layout.correlations_only;
  const MaskOf<T> holds = holds_for_any_pair(sides);
  Wanted wanted = untested && !any(!holds) ? Wanted::vectors : Wanted::vectors_and_spectrum;
  if (!needs_vectors(sides, layout)) wanted = Wanted::values;

  const Index available = std::min(k.rows, k.cols);
  const Index count = std::min(layout.components, available);
  const T allowed = max(sides[0].error.allowed, sides[1].error.allowed);
  const Pairs<T> pairs =
      leading_pairs(arena, k, count, rank, wanted, min(0.25 * allowed, pair_tolerance));
  MaskOf<T> doubtful = pairs.doubtful;
  if constexpr (in_lanes<T>) {
    doubtful = doubtful || !solvable(ranks, regs, sample_size.dimension);
  } else {
    doubtful = doubtful &&
               (ranks[0] < static_cast<double>(k.rows) || ranks[1] < static_cast<double>(k.cols));
  }
  if (count < layout.components) {
    std::fill_n(record, wanted == Wanted::values ? layout.components : layout.size, 0.0);
  }
  if (wanted == Wanted::values) {
    for (Index c = 0; c < count; ++c) record[layout.correlations + c] = min(pairs.values[c], 1.0);
    return doubtful || check_ones(sides, k, sample_size, record + layout.correlations, count);
  }

  std::array<Directions<T>, 2> directions;
  T reported = 1.0;
  for (const int s : {0, 1}) {
    const SideLayout& at = layout.sides[s];
    directions[s] = expand(arena, sides[s], pairs.vectors[s], at, layout.components, record);
    write_view_summary(sides[s], at, record);
    if (penalised) {
      reported *= penalty_of(regs[s], sides[s].scaled, sides[s].columns.std, at.cols).reported;
    }
  }

  const Index strips = ceil_div(count, per_pack<T>);
  Mask* unresolved = arena.filled(strips, Mask(false));
  const bool checked = penalised || any(!holds);
  const T* mixing = checked ? mixing_errors(arena, sides, pairs.values, count, available) : nullptr;
  const double work = work_of(100, layout.sides[0].cols + layout.sides[1].cols, count);
  parallel_for(strips, work, [&](Index task) {
    const Strip<T> strip{task * per_pack<T>, std::min(per_pack<T>, count - task * per_pack<T>)};
    const Mask live = strip.positions() < rank && strip.positions() < static_cast<double>(count);
    // Under a penalty the scores' variance, weights . loadings, is not 1.
    std::array<Pack, 2> variances{1.0, 1.0};
    std::array<Pack, 2> scales{indicator(live), indicator(live)};
    // Errors go with the correlations: as their factor, or as the size of the sides' products.
    const Pack share = select(regs[0] + regs[1] > 0.0, 1.0, 0.25 + 0.75 * pairs.values[0]);
    Pack error = checked ? strip.get(mixing) : 0.0;
    for (int s = 0; checked && s < 2; ++s) {
      Pack variance = 0.0;
      Pack square = 0.0;
      for (Index j = 0; j < layout.sides[s].cols; ++j) {
        const Pack weight = strip.get(directions[s].weights.row(j));
        variance += weight * strip.get(directions[s].loadings.row(j));
        square += weight * weight;
      }
      if (any(regs[s] > 0.0)) {
        variances[s] = select(live, variance, 0.0);
        scales[s] = inverse_root(variances[s]);
      }
      const Pack own = select(variances[s] > 0.0, square / variances[s], not_a_number);
      const Mask counts = (regs[s] > 0.0 || !holds) && sides[s].error.per_weight > 0.0;
      error += select(counts, 0.5 * share * sides[s].error.per_weight * own, 0.0);
    }
    unresolved[task] = live && !(error <= allowed);
    const Pack value = strip.get(pairs.values);
    const Pack correlation = min(value * scales[0] * scales[1], 1.0);
    strip.put(record + layout.correlations, correlation);
    if (layout.correlations_only) return;
    strip.put(record + layout.penalized_correlations, penalised ? value * reported : correlation);

    const Pack sign = leading_sign(directions[0].loadings, strip);
    for (const int s : {0, 1}) {
      const SideLayout& at = layout.sides[s];
      const Directions<T> from = directions[s];
      const Pack factor = sign * scales[s];
      strip.put(record + at.coupling, correlation * variances[s]);
      T* weights = record + at.weights;
      T* loadings = record + at.loadings;
      for (Index j = 0; j < from.weights.rows;
           ++j, weights += layout.components, loadings += layout.components) {
        const Pack to_units = from.to_units[j];
        // Adding 0 turns -0 into 0.
        const Pack loading = max(min(strip.get(from.loadings.row(j)) * factor, 1.0), -1.0);
        strip.put(weights, strip.get(from.weights.row(j)) * factor * to_units + 0.0);
        strip.put(loadings, select(to_units > 0.0, loading + 0.0, 0.0));
      }
    }
  });
  for (Index task = 0; checked && task < strips; ++task) {
    if constexpr (in_lanes<T>) {
      doubtful = doubtful || unresolved[task];
    } else {
      doubtful = doubtful || any(unresolved[task]);
    }
  }

  write_counts(sample_size, layout, record);
  for (Index i = 0; i < std::min(layout.sides[0].cols, layout.sides[1].cols); ++i) {
    record[layout.spectrum + i] = untested || i >= available ? T(0.0)
                                                             : select(regs[0] + regs[1] > 0.0, 0.0,
                                                                      min(pairs.values[i], 1.0));
  }
  if (!in_lanes<T> && any(doubtful)) return doubtful;
  return doubtful || check_ones(sides, k, sample_size, record + layout.correlations, count);
}

template void write_view_summary(const WhitenedView<double>&, const SideLayout&, double*);
template bool write_pairs(Arena&, const std::array<WhitenedView<double>, 2>&, const Matrix<double>&,
                          const SampleSize<double>&, const Layout&, double*);
template Mask write_pairs(Arena&, const std::array<WhitenedView<Pack>, 2>&, const Matrix<Pack>&,
                          const SampleSize<Pack>&, const Layout&, Pack*);

}  // namespace cancor
