// From above all roots of the characteristic polynomial, Laguerre's method falls to the largest
// without passing it, and triples the correct digits in each step.
#include "linalg/laguerre.hpp"

namespace cancor {

template <class T>
MaskOf<T> largest_by_laguerre(const Tridiagonal<T>& form, T& value) {
  const double n = work_of(form.size);
  const T bound = form.spectral_bound();
  const T scale = 1.0 / max(bound, 1e-100);
  T x = 1.0;
  MaskOf<T> converged = false;
  for (int step = 0; step < 10 && any(!converged); ++step) {
    // The leading minors of x I - T, with their first two derivatives.
    std::array<T, 3> minor{1.0, 0.0, 0.0};
    std::array<T, 3> before{0.0, 0.0, 0.0};
    T square = 0.0;
    for (Index i = 0; i < form.size; ++i) {
      const T gap = x - form.diagonal[i] * scale;
      const std::array<T, 3> next{gap * minor[0] - square * before[0],
                                  gap * minor[1] + (minor[0] - square * before[1]),
                                  gap * minor[2] + (2.0 * minor[1] - square * before[2])};
      before = minor;
      minor = next;
      square = form.coupling[i] * scale;
      square *= square;
    }
    const T newton = minor[0] / minor[1];  // The root is at most n times as far.
    const auto sound = minor[1] > 1e-200;
    converged = converged || (sound && abs(newton) <= 2 * epsilon * x);
    const T spread = (n - 1) * ((n - 1) * (1 + 16 * epsilon) - n * newton * (minor[2] / minor[1]));
    x = select(converged || !sound, x, x - n * newton / (1.0 + sqrt(max(spread, 0.0))));
  }
  value = x * bound;
  return converged;
}

template bool largest_by_laguerre(const Tridiagonal<double>&, double&);
template Mask largest_by_laguerre(const Tridiagonal<Lanes>&, Lanes&);

}  // namespace cancor
