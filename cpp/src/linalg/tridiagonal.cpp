#include "linalg/tridiagonal.hpp"

#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

template <class T>
Pack* packs_of(T* vector) {
  return reinterpret_cast<Pack*>(vector);
}

/// One sweep over the matrix does two jobs: the last step's update, a -= v w' + w v', and this
/// step's product a u. The product arrives in two parts, from the two triangles.
template <class T>
struct Sweep {
  Matrix<T> a;
  T* v;
  T* w;
  T* u;
  T* from_lower;

  template <int Rows>
  CANCOR_INLINE void rows(Index first, Pack* from_upper) const {
    std::array<Pack, Rows> v_i, w_i, u_i, dots;
    std::array<Pack*, Rows> row;
    CANCOR_UNROLL
    for (int r = 0; r < Rows; ++r) {
      v_i[r] = v[first + r];
      w_i[r] = w[first + r];
      u_i[r] = u[first + r];
      dots[r] = 0.0;
      row[r] = a.pack_row(first + r);
    }
    const Pack* v_packs = packs_of(v);
    const Pack* w_packs = packs_of(w);
    const Pack* u_packs = packs_of(u);
    const Index diagonal = first / per_pack<T>;
    for (Index j = 0; j <= diagonal; ++j) {
      const Pack v_j = v_packs[j];
      const Pack w_j = w_packs[j];
      const Pack u_j = u_packs[j];
      Pack sum = from_upper[j];
      CANCOR_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Pack entry = row[r][j] - v_i[r] * w_j - w_i[r] * v_j;
        row[r][j] = entry;
        dots[r] += entry * u_j;
        sum += entry * u_i[r];
      }
      if (j < diagonal) from_upper[j] = sum;  // A diagonal Pack holds both of its triangles.
    }
    CANCOR_UNROLL
    for (int r = 0; r < Rows; ++r) from_lower[first + r] = sum_of_columns<T>(dots[r]);
  }

  void range(Index begin, Index end, Pack* from_upper) const {
    constexpr int group = std::min<int>(per_pack<T>, many_registers ? 4 : 2);
    Index i = begin;
    for (; i + group <= end; i += group) rows<group>(i, from_upper);
    for (; i < end; ++i) rows<1>(i, from_upper);
  }
};

/// Turns the first `length` entries of a row into the reflector that folds them onto the last of
/// them, clears the rest, and returns the folded value.
template <class T>
T make_reflector(const Matrix<T>& a, Index length) {
  T* u = a.row(length);
  const T last = u[length - 1];
  const Index packs = ceil_div(length, per_pack<T>);
  const Pack positions = (in_lanes<T> ? Pack(0.0) : Pack::positions()) +
                         static_cast<double>((packs - 1) * per_pack<T>);
  Pack& edge = packs_of(u)[packs - 1];
  edge = select(positions < static_cast<double>(length), edge, 0.0);
  const T square = dot(u, u, length);
  const T norm = sqrt(square);
  const T folded = select(last > 0.0, -norm, norm);
  edge -= select(positions == static_cast<double>(length - 1), Pack(folded), 0.0);
  const Pack scale = inverse_root(square - last * folded, 1e-200);
  for (Index j = 0; j < packs; ++j) packs_of(u)[j] *= scale;
  for (Index j = packs; j < a.packs(); ++j) packs_of(u)[j] = 0.0;
  return folded;
}

template <class T, int Packs>
void reflect_strip(const Matrix<T>& reflectors, const Matrix<T>& vectors, Index first, bool back) {
  for (Index step = 2; step < reflectors.rows; ++step) {
    const Index i = back ? reflectors.rows + 1 - step : step;
    const T* u = reflectors.row(i);
    std::array<Pack, Packs> dots;
    dots.fill(0.0);
    for (Index r = 0; r < i; ++r) {
      CANCOR_UNROLL
      for (int j = 0; j < Packs; ++j) dots[j] += u[r] * vectors.pack_row(r)[first + j];
    }
    for (Index r = 0; r < i; ++r) {
      const Pack u_r = u[r];
      CANCOR_UNROLL
      for (int j = 0; j < Packs; ++j) vectors.pack_row(r)[first + j] -= u_r * dots[j];
    }
  }
}

/// Applies the reflectors 32 at a time, through products (the WY form of Bischof and Van Loan).
void reflect_in_blocks(const Matrix<double>& reflectors, const Matrix<double>& vectors) {
  for (Index first = 2; first < reflectors.rows; first += 32) {
    const Index count = std::min<Index>(32, reflectors.rows - first);
    const auto u = reflectors.block(first, 0, count, first + count - 1);
    const auto affected = vectors.top(u.cols);
    const Scratch scratch;
    const auto overlaps = product(scratch, u, transposed_copy(scratch, u));
    const auto dots = product(scratch, u, affected);
    for (Index i = 1; i < count; ++i) {
      for (Index k = 0; k < i; ++k) add_row(dots, i, -overlaps(i, k), dots, k);
    }
    multiply(affected, transposed(u), dots, {Update::subtract});
  }
}

}  // namespace

template <class T>
Tridiagonal<T> tridiagonalise(Arena& arena, const Matrix<T>& a) {
  const Index size = a.rows;
  const Tridiagonal<T> form{size, arena.take<T>(size), arena.take<T>(size), a};
  const Scratch scratch(arena);
  // The parts are fixed by the size alone, so that sums do not depend on the number of threads.
  constexpr Index stripe = 16;
  constexpr Index threaded_size = 320;
  const Index most_parts = size < threaded_size ? 1 : (size < 1500 ? 4 : 16);
  const auto from_upper = matrix<T>(scratch, most_parts, size);
  Sweep<T> sweep{a, zero_vector<T>(scratch, size), zero_vector<T>(scratch, size), nullptr,
                 zero_vector<T>(scratch, size)};
  Pack* w = packs_of(sweep.w);
  for (Index i = size - 1; i >= 0; --i) {
    Pack* row = a.pack_row(i);
    const Pack v_i = sweep.v[i];
    const Pack w_i = sweep.w[i];
    for (Index j = 0; j <= i / per_pack<T>; ++j) row[j] -= v_i * w[j] + w_i * packs_of(sweep.v)[j];
    form.diagonal[i] = a(i, i);
    if (i == 1) form.coupling[0] = a(1, 0);
    if (i <= 1) continue;
    form.coupling[i - 1] = make_reflector(a, i);
    sweep.u = a.row(i);

    const Index parts = i < threaded_size ? 1 : most_parts;
    const Index packs = ceil_div(i, per_pack<T>);
    parallel_for(parts, infinity, [&](Index part) {
      Pack* sums = from_upper.pack_row(part);
      for (Index j = 0; j < packs; ++j) sums[j] = 0.0;
      for (Index first = part * stripe; first < i; first += parts * stripe) {
        sweep.range(first, std::min(i, first + stripe), sums);
      }
    });
    // w = a u - (u' a u / 2) u
    for (Index j = 0; j < packs; ++j) {
      Pack sum = packs_of(sweep.from_lower)[j];
      for (Index part = 0; part < parts; ++part) sum += from_upper.pack_row(part)[j];
      w[j] = sum;
    }
    const Pack half = 0.5 * dot(sweep.u, sweep.w, i);
    for (Index j = 0; j < packs; ++j) w[j] -= half * row[j];
    sweep.v = sweep.u;
  }
  form.coupling[size - 1] = 0.0;
  return form;
}

template <class T>
void apply_reflectors(const Tridiagonal<T>& form, const Matrix<T>& vectors, bool back) {
  if constexpr (!in_lanes<T>) {
    if (form.size > 96 && vectors.packs() > 4 && !back)
      return reflect_in_blocks(form.reflectors, vectors);
  }
  constexpr std::array strips{&reflect_strip<T, 1>, &reflect_strip<T, 2>, &reflect_strip<T, 3>,
                              &reflect_strip<T, 4>};
  for (Index first = 0; first < vectors.packs(); first += 4) {
    strips[std::min<Index>(4, vectors.packs() - first) - 1](form.reflectors, vectors, first, back);
  }
}

void solve_shifted(const Tridiagonal<double>& form, double value, double smallest_pivot,
                   const Matrix<double>& u, double* x) {
  const Index size = form.size;
  std::array<double, 3> row{form.diagonal[0] - value, form.coupling[0], 0};
  for (Index i = 0; i < size; ++i) {
    std::array<double, 3> next{};
    if (i + 1 < size) next = {form.coupling[i], form.diagonal[i + 1] - value, form.coupling[i + 1]};
    if (abs(next[0]) > abs(row[0])) {
      std::swap(row, next);
      std::swap(x[i], x[i + 1]);
    }
    u(0, i) = 1 / (abs(row[0]) < smallest_pivot ? smallest_pivot : row[0]);
    u(1, i) = row[1];
    u(2, i) = row[2];
    const double factor = next[0] * u(0, i);
    if (i + 1 < size) x[i + 1] -= factor * x[i];
    row = {next[1] - factor * row[1], next[2] - factor * row[2], 0};
  }
  double after = 0;
  double after_next = 0;
  for (Index i = size - 1; i >= 0; --i) {
    x[i] = (x[i] - u(2, i) * after_next - u(1, i) * after) * u(0, i);
    after_next = after;
    after = x[i];
  }
}

Matrix<double> resolve_shifted(Arena& arena, const Tridiagonal<double>& form, const double* shifts,
                               const Matrix<double>& rows) {
  const auto out = matrix(arena, rows.rows, rows.cols);
  const Scratch scratch(arena);
  const auto columns = transposed_copy(scratch, rows);
  apply_reflectors(form, columns, true);
  transpose(columns, out);
  const auto workspace = matrix(scratch, 3, form.size);
  const double smallest_pivot = epsilon * form.spectral_bound();
  for (Index i = 0; i < out.rows; ++i)
    solve_shifted(form, shifts[i], smallest_pivot, workspace, out.row(i));
  transpose(out, columns);
  apply_reflectors(form, columns);
  transpose(columns, out);
  return out;
}

template Tridiagonal<double> tridiagonalise(Arena&, const Matrix<double>&);
template Tridiagonal<Pack> tridiagonalise(Arena&, const Matrix<Pack>&);
template void apply_reflectors(const Tridiagonal<double>&, const Matrix<double>&, bool);
template void apply_reflectors(const Tridiagonal<Pack>&, const Matrix<Pack>&, bool);

}  // namespace cancor
