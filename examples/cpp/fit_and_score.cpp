// Fits one half of some simulated rows and scores the other.
#include <cancor/cancor.hpp>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

int main() try {
  constexpr cancor::Index n = 5000;
  constexpr cancor::Index p = 4;
  constexpr cancor::Index q = 3;
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> normal;
  std::vector<double> x(2 * n * p);
  std::vector<double> y(2 * n * q);
  for (double& value : x) value = normal(generator);
  for (double& value : y) value = normal(generator);
  for (cancor::Index i = 0; i < 2 * n; ++i) {  // The true first correlation is 0.8.
    y[i * q] = 0.6 * y[i * q] + 0.8 * (x[i * p] + x[i * p + 1]) / std::sqrt(2.0);
  }

  const cancor::Data train{cancor::row_major(x.data(), n, p), cancor::row_major(y.data(), n, q)};
  const cancor::Data test{cancor::row_major(&x[n * p], n, p), cancor::row_major(&y[n * q], n, q)};
  const cancor::Model model = cancor::fit(train, {.components = 2});
  const double held_out = model.score(test).values[0];
  const cancor::Array row = model.transform(0, cancor::row_major(&x[n * p], 1, p));

  std::printf("instruction set: %s\n", cancor::build_info().instruction_set);
  std::printf("first correlation: %.3f in training, %.3f held out\n", model.correlations()[0],
              held_out);
  std::printf("scores of a new row: %.3f, %.3f\n", row.values[0], row.values[1]);
  return std::abs(held_out - 0.8) < 0.03 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
