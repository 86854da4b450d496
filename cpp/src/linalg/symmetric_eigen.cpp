#include "linalg/symmetric_eigen.hpp"

#include "linalg/bisection.hpp"
#include "linalg/divide_conquer.hpp"
#include "linalg/laguerre.hpp"
#include "linalg/ql.hpp"

namespace cancor {
namespace {

template <class T>
void solve_tridiagonal(Arena& arena, const Tridiagonal<T>& form, Index value_count,
                       const Eigenpairs<T>& out) {
  T largest = 0.0;
  MaskOf<T> found = false;
  if (value_count == 1 && out.vectors.cols == 0 && form.size > 2 && form.size <= 64) {
    found = largest_by_laguerre(form, largest);
    out.values[0] = largest;
    if (!any(!found)) return;
  }
  if constexpr (!in_lanes<T>) {
    const bool few = form.size >= 48 && out.vectors.cols * (form.size < 54 ? 6 : 12) <= form.size;
    if (few && solve_by_bisection(form, value_count, out)) return;
    if (form.size >= 54) return solve_by_division(form, value_count, out);
  }
  solve_by_ql(arena, form, value_count, out);
  if (any(found)) out.values[0] = select(found, largest, out.values[0]);
}

}  // namespace

template <class T>
Eigenpairs<T> symmetric_eigen(Arena& arena, const Matrix<T>& a, Index value_count,
                              Index vector_count) {
  const Eigenpairs<T> out{zero_vector<T>(arena, value_count),
                          matrix<T>(arena, a.rows, vector_count)};
  if (a.rows == 0) return out;
  const Scratch scratch(arena);
  const auto form = tridiagonalise(scratch, a);
  solve_tridiagonal(scratch, form, value_count, out);
  apply_reflectors(form, out.vectors);
  return out;
}

Eigenpairs<double> symmetric_eigen(Arena& arena, Tridiagonal<double> form, Index value_count,
                                   Index vector_count) {
  const Eigenpairs<double> out{zero_vector(arena, value_count),
                               matrix(arena, form.size, vector_count)};
  const Scratch scratch(arena);
  for (double** values : {&form.diagonal, &form.coupling})
    *values = padded(scratch, *values, 1, form.size).data;
  solve_tridiagonal(scratch, form, value_count, out);
  apply_reflectors(form, out.vectors);
  return out;
}

template Eigenpairs<double> symmetric_eigen(Arena&, const Matrix<double>&, Index, Index);
template Eigenpairs<Lanes> symmetric_eigen(Arena&, const Matrix<Lanes>&, Index, Index);

}  // namespace cancor
