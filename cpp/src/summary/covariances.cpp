#include "summary/covariances.hpp"

#include "data/side_by_side.hpp"

namespace cancor {
namespace {

/// Calls function(out, a, b) for each product that is set.
template <class Function>
void for_each_product(const Covariances<double>& out, const Covariances<double>& a,
                      const Covariances<double>& b, const Function& function) {
  const auto apply = [&](const Matrix<double>& to, const Matrix<double>& first,
                         const Matrix<double>& second, bool lower) {
    for_each_row(to, [&](Index i) {
      for_each_entry<double>(lower ? i + 1 : to.cols, function, to.row(i), first.row(i),
                             second.row(i));
    });
  };
  for (const int s : {0, 1}) apply(out.within[s], a.within[s], b.within[s], true);
  apply(out.between, a.between, b.between, false);
}

/// Centres sums of products and puts them in the units of Z, in place.
template <class T>
void standardise(const Matrix<T>& products, const SideGram<T>& rows, const SideGram<T>& cols) {
  for_each_row(products, [&](Index i) {
    const auto centre = [total = rows.sample_size.mass * rows.summed(ColumnStats::drift, i),
                         own = rows.columns.gain[i]](auto& sum, auto drift, auto gain) {
      sum = (sum - total * drift) * own * gain;
    };
    for_each_entry<T>(products.cols, centre, products.row(i), cols.summed.row(ColumnStats::drift),
                      cols.columns.gain);
  });
}

/// The state of the columns Z = U R, from that of U and its whole products H: the drift times R,
/// and the diagonal of R' H R.
Matrix<double> state_of_columns(Arena& arena, const Matrix<double>& summed,
                                const Matrix<double>& products, const Matrix<double>& to_columns) {
  const auto state = copied(arena, summed);
  const Scratch scratch(arena);
  multiply(state.middle_rows(ColumnStats::drift, 1), summed.middle_rows(ColumnStats::drift, 1),
           to_columns);
  column_dots(to_columns, product(scratch, products, to_columns, {.right = Part::upper}),
              state.row(ColumnStats::square));
  return state;
}

/// Whether the columns can be had back from a basis that came from other rows. One that is constant
/// here, or nearly, would be the difference of terms that are not, or a term of other columns.
bool suits(const Basis& basis, const SideGram<double>& gram) {
  const Scratch scratch;
  const double* terms = squares_of_columns(scratch, basis, gram.summed.row(ColumnStats::square));
  for (Index j = 0; j < gram.columns.size(); ++j) {
    const double gain = gram.columns.gain[j];
    const double* row = basis.from_columns.row(j);
    const bool linked =
        terms[j] > gram.summed(ColumnStats::square, j) || dot(row, row, gram.columns.size()) > 1;
    if (gain > 0 ? terms[j] * gain * gain > 1e3 : terms[j] > 0 && linked) return false;
  }
  return true;
}

Covariances<double> take_sums(Arena& arena, Reader& x, Reader* y,
                              const SampleSize<double>& sample_size, Bases bases, bool rough) {
  const SideBySide both(x, y);
  const RowStream stream = both.stream();
  const Index start = stream.second_run_start();
  for (;;) {
    const Gram sums = rough ? rough_gram(arena, stream, x.rows.roots) : both.summed(arena, bases);
    Covariances<double> out{
        .states = {}, .within = {}, .between = {}, .sample_size = sample_size, .bases = bases};
    double variance = sums.error.even;
    out.between = sums.products.block(y == nullptr ? 0 : start, 0, stream.runs[1], stream.runs[0]);
    bool sound = true;
    for (int side = 0; side < (y == nullptr ? 1 : 2); ++side) {
      Reader& reader = side == 0 ? x : *y;
      const Index first = side * start;
      out.states[side] = reader.state;
      out.within[side] = sums.products.block(first, first, reader.table.cols, reader.table.cols);
      for (Index j = 0; j < reader.table.cols; ++j) {
        reader.state(ColumnStats::square, j) = out.within[side](j, j);
      }
      reader.record_pass(&sums.totals(column_sums, first), reader.state.row(ColumnStats::square),
                         &sums.totals(column_bits, first));
      if (out.bases[side] == nullptr) {
        if (reader.is_dominated()) variance = max(variance, sums.error.dominated);
        if (reader.repeats_values) variance = sums.error.repeated;
      }
      if (reader.settled || is_sound(reader, out.bases[side])) continue;
      reader.settle();
      bases[side] = nullptr;
      sound = false;
    }
    out.sample_size.error_growth = error_growth(variance);
    if (sound) return out;
  }
}

}  // namespace

Covariances<double> measure(Arena& arena, Reader& x, Reader* y,
                            const SampleSize<double>& sample_size, Bases bases) {
  return take_sums(arena, x, y, sample_size, bases, false);
}

Covariances<double> measure_roughly(Arena& arena, Reader& x, Reader* y,
                                    const SampleSize<double>& sample_size) {
  return take_sums(arena, x, y, sample_size, {}, true);
}

Covariances<double> room_for_sums(Arena& arena, const std::array<Reader, 2>& readers) {
  const Index p = readers[0].table.cols;
  const Index q = readers[1].table.cols;
  return {{copied(arena, readers[0].state), copied(arena, readers[1].state)},
          {matrix(arena, p, p), matrix(arena, q, q)},
          matrix(arena, q, p),
          {}};
}

void copy(const Covariances<double>& from, Covariances<double>& to) {
  for (const int s : {0, 1}) copy(from.states[s], to.states[s]);
  for_each_product(to, from, from, [](auto& out, auto value, auto /*same*/) { out = value; });
  to.sample_size = from.sample_size;
  to.bases = from.bases;
}

void combine(Covariances<double>& out, const Covariances<double>& a, double sign,
             const Covariances<double>& b) {
  const double mass = a.sample_size.mass + sign * b.sample_size.mass;
  for (const int s : {0, 1}) {
    const auto at = [s](const Covariances<double>& sums, ColumnStats::Row row) {
      return as_array(sums.states[s]).row(row);
    };
    at(out, ColumnStats::drift) = at(a, ColumnStats::drift) * (a.sample_size.mass / mass) +
                                  at(b, ColumnStats::drift) * (sign * b.sample_size.mass / mass);
    at(out, ColumnStats::square) = at(a, ColumnStats::square) + sign * at(b, ColumnStats::square);
  }
  for_each_product(out, a, b,
                   [sign](auto& sum, auto first, auto second) { sum = first + sign * second; });
  out.sample_size.error_growth = max(a.sample_size.error_growth, b.sample_size.error_growth);
  out.sample_size.mass = mass;
  out.bases = a.bases;
}

template <class T>
SideGram<T> correlate_side(Arena& arena, const Covariances<T>& sums, int side) {
  const Matrix<T>& products = sums.within[side];
  const Basis* basis = sums.bases[side];
  mirror_lower(products);
  Matrix<T> state = sums.states[side];
  if constexpr (!in_lanes<T>) {
    if (basis != nullptr) state = state_of_columns(arena, state, products, basis->to_columns);
  }
  SideGram<T> gram{describe(arena, state, sums.sample_size), products, sums.states[side], nullptr,
                   sums.sample_size};
  if constexpr (!in_lanes<T>) {
    if (basis != nullptr) {
      gram.basis = rescaled(arena, *basis, gram.columns.gain);
      if (!suits(*basis, gram)) gram.sample_size.error_growth = infinity;
    }
  }
  standardise(products, gram, gram);
  return gram;
}

void correlate_between(const Matrix<double>& between,
                       const std::array<SideGram<double>, 2>& grams) {
  standardise(between, grams[1], grams[0]);
}

template <class T>
std::array<SideGram<T>, 2> correlate(Arena& arena, const Covariances<T>& sums) {
  const std::array grams{correlate_side(arena, sums, 0), correlate_side(arena, sums, 1)};
  standardise(sums.between, grams[1], grams[0]);
  return grams;
}

template SideGram<double> correlate_side(Arena&, const Covariances<double>&, int);
template std::array<SideGram<double>, 2> correlate(Arena&, const Covariances<double>&);
template std::array<SideGram<Lanes>, 2> correlate(Arena&, const Covariances<Lanes>&);

}  // namespace cancor
