// Drives every entry point over odd shapes, layouts and threads, for the sanitizers to watch.
// Each table ends exactly where its allocation does. Routes must agree with one another.
#include <atomic>
#include <cancor/cancor.hpp>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

namespace {

using cancor::Index;

std::atomic<int> passed{0};
std::atomic<int> failed{0};

void expect(bool holds, const char* what, unsigned seed) {
  ++(holds ? passed : failed);
  if (!holds) std::printf("seed %u: %s\n", seed, what);
}

bool close(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x - y) < 1e-6; });
}

std::vector<double> column_means(const cancor::Array& table) {
  std::vector<double> means(table.shape[1]);
  for (std::size_t i = 0; i < table.values.size(); ++i) {
    means[i % means.size()] += table.values[i] / static_cast<double>(table.shape[0]);
  }
  return means;
}

/// Random tables in a random type, order and alignment; the last column may repeat the first, and
/// the others may be close to it.
class Storage {
 public:
  Storage(std::mt19937& random, Index count, Index rows, Index cols) : count_(count) {
    const bool single = random() % 3 == 0;
    const bool by_columns = random() % 3 == 0;
    const bool repeats = random() % 4 == 0;
    const double apart = random() % 3 == 0 && !single ? 2e-3 : 0;
    blurred_ = apart > 0 && repeats;
    const Index size = single ? sizeof(float) : sizeof(double);
    const Index offset = random() % 4 == 0 ? 1 : 0;
    stride_ = rows * cols * size;
    bytes_.resize(offset + count * stride_);
    tables_ = {{&bytes_[offset], rows, cols, by_columns ? size : cols * size,
                by_columns ? rows * size : size, single ? cancor::Type::f32 : cancor::Type::f64},
               {&count_, 1},
               {&stride_, 1}};
    std::normal_distribution<double> normal(2, 1);
    for (Index i = 0; i < count * rows; ++i) {
      const double first = normal(random);
      for (Index j = 0; j < cols; ++j) {
        const double own = apart > 0 ? first + apart * normal(random) : normal(random);
        const double value = j == 0 || (repeats && j == cols - 1) ? first : own;
        const auto narrow = static_cast<float>(value);
        std::memcpy(&bytes_[offset + i / rows * stride_ + i % rows * tables_.row_stride +
                            j * tables_.col_stride],
                    single ? static_cast<const void*>(&narrow) : &value, size);
      }
    }
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  const cancor::Tables& all() const { return tables_; }
  cancor::Tables first(Index begin = 0, Index end = -1) const {
    cancor::Tables one{static_cast<const cancor::Table&>(tables_), {}, {}};
    one.data = static_cast<const char*>(one.data) + begin * one.row_stride;
    one.rows = (end < 0 ? one.rows : end) - begin;
    return one;
  }

  /// Whether a repeated column lies among close ones, so that covariances cannot show the rank.
  bool blurred() const { return blurred_; }

 private:
  Index count_;
  Index stride_;
  std::vector<char> bytes_;
  cancor::Tables tables_;
  bool blurred_ = false;
};

void resample(const cancor::Data& data, cancor::Options options, const cancor::Model& model,
              unsigned seed) {
  std::vector<Index> codes(data.x.rows);
  for (Index i = 0; i < data.x.rows; ++i) codes[i] = i % 9;
  const cancor::Labels groups =
      seed % 7 == 0 && data.x.rows > 100 ? cancor::Labels{codes, 9} : cancor::Labels{};
  const cancor::Resampling plan{
      .seed = seed,
      .groups = groups,
      .folds = seed % 5 == 1 && data.x.rows < 100 ? 0 : 3,
      .resamples = 11,
      .tune_penalties = seed % 50 == 0,
      .memory = cancor::serial_memory(
          data, options, {}, seed % 3 == 0 && data.x.rows > 4 * (data.x.cols + data.y.cols) + 60),
      .whole_groups = seed % 7 == 1 && seed % 3 > 0 && data.x.rows > 100 ? cancor::Labels{codes, 9}
                                                                         : cancor::Labels{},
      .roy = seed % 4 == 0};
  expect(std::isfinite(cancor::cross_validate(data, options, plan).correlations[0]),
         "cross_validate", seed);
  expect(cancor::permutation_test(data, options, plan).pvalues[0] > 0, "permutation_test", seed);
  const auto spread = cancor::bootstrap(data, options, plan, model.records().data, 0.9);
  expect(spread.low[0] <= spread.high[0], "bootstrap", seed);
  options.components = 1;
  expect(cancor::tune(data, options, plan, {{{0.1, 2}, {1}}}).best[1] == 1, "tune", seed);
}

void check(unsigned seed, Index n, Index p, Index q, Index count) {
  std::mt19937 random(seed);
  const Storage x(random, count, n, p);
  const Storage y(random, count, n, q);
  const Storage confounds(random, 1, n, 2);
  cancor::Options options{.execution = {.threads = 3}};
  if (seed % 2 == 0) {
    options.components = 1 + static_cast<Index>(random() % std::min({p, q, Index{3}}));
  }
  if (3 * (p + q) + 12 > n || seed % 3 == 0) options.x.value = options.y.value = 0.5;
  cancor::Data data{x.first(), y.first()};
  const cancor::Model model = cancor::fit(data, options);
  const auto agrees = [&](const cancor::Model& other, const char* what) {
    expect(close(other.correlations(), model.correlations()), what, seed);
  };

  expect(close(model.score(data).values, model.correlations()), "score", seed);
  expect(close(std::span<const double>(model.transform(1, y.all()).values)
                   .first(model.correlations().size()),
               model.transform(1, y.first(0, 1)).values),
         "transform", seed);
  agrees(cancor::fit({x.all(), y.all()}, options), "batch");
  agrees(cancor::fit({x.first(), y.all()}, options), "broadcast");
  cancor::Model other;
  cancor::Prepared(y.all(), options.y).fit(data, options, other);
  agrees(other, "prepared");
  const std::vector<Index> codes(n, 0);
  cancor::fit_groups(data, {codes, 1}, options, other);
  agrees(other, "groups");
  for (const auto solver : {cancor::Solver::eigh, cancor::Solver::svd}) {
    // Without a ridge, eigh may refuse those.
    const bool hard = (x.blurred() || y.blurred()) && options.x.value == 0;
    if (solver == cancor::Solver::eigh && hard) continue;
    cancor::Options named = options;
    named.solver = solver;
    named.drop_missing = true;
    agrees(cancor::fit(data, named), "named solver");
  }
  if (p + q < 500) {
    cancor::Moments moments;
    cancor::Moments rest;
    moments.update({x.first(0, 1), y.first(0, 1)});
    rest.update({x.first(1), y.first(1)}, options);
    moments.merge(cancor::Moments(rest.snapshot()));
    moments.fit(options, other);
    agrees(other, "moments");
  }

  if (seed % 4 == 0) data.confounds = confounds.first();
  if (options.x.value > 0) options.y.shrinkage = q > 2 && seed % 5 == 0;
  if (options.x.value > 0) options.x.scale = seed % 7 != 0;
  const cancor::Model full = cancor::fit(data, options);
  cancor::Array predicted;
  cancor::Array restored;
  cancor::Predictor(full.records(), 0, 1).apply(data.x, data.confounds, options, predicted);
  const cancor::Array scores = full.transform(1, data.y, data.confounds);
  cancor::Predictor(full.records(), 1, 1)
      .apply(cancor::row_major(scores.values.data(), n, scores.shape[1]), data.confounds, options,
             restored);
  expect(close(column_means(predicted), column_means(restored)), "predict", seed);
  if (options.x.value == 0) {
    cancor::Array statistics;
    cancor::step_statistics(full.records(), statistics);
    expect(statistics.values[0] > 0 && statistics.values[0] <= 1, "step_statistics", seed);
  }
  if (n >= 20 && p * q < 5000) resample(data, options, full, seed);
}

void check_covariances_and_errors() {
  const std::vector<double> identity{1, 0, 0, 1};
  const std::vector<double> cross{0.8, 0, 0, 0.5};
  const auto within = cancor::row_major(identity.data(), 2, 2);
  cancor::Model model;
  cancor::fit_cov({within, within, cancor::row_major(cross.data(), 2, 2)}, {}, model);
  cancor::Array loadings;
  cancor::cross_loadings(model.records(), 0, loadings);
  expect(close(loadings.values, cross), "fit_cov", 0);
  try {
    cancor::fit({within, within});
    expect(false, "no error for degenerate data", 0);
  } catch (const cancor::DegenerateError&) {
    ++passed;
  }
}

void check_many_columns_under_infinite_penalties() {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  std::normal_distribution<double> normal;
  constexpr Index n = 610;
  constexpr Index p = 1301;
  constexpr Index q = 533;
  std::vector<double> values(n * (p + q));
  for (Index i = 0; i < n; ++i) {
    const double shared = normal(random);
    for (Index j = 0; j < p; ++j) values[i * p + j] = shared + normal(random);
    for (Index j = 0; j < q; ++j) values[n * p + i * q + j] = shared + normal(random);
  }
  const cancor::Data data{cancor::row_major(values.data(), n, p),
                          cancor::row_major(&values[n * p], n, q)};
  const cancor::Model model =
      cancor::fit(data, {.components = 1, .x = {INFINITY}, .y = {INFINITY}});
  expect(close(model.score(data).values, model.correlations()), "infinite penalties", 0);
}

/// Products in float32, as they are and with their correction, on runs that end within a register.
void check_float32(unsigned seed, Index n, Index p, Index q, double tolerance) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> values(n * (p + q));
  for (double& value : values) value = normal(random);
  const cancor::Data data{cancor::row_major(values.data(), n, p),
                          cancor::row_major(&values[n * p], n, q)};
  const cancor::Model model = cancor::fit(data, {.components = 1, .tolerance = tolerance});
  expect(close(model.score(data).values, model.correlations()), "float32", seed);
}

void check_small(unsigned first, unsigned last) {
  for (unsigned seed = first; seed < last; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
    const Index widest = seed % 8 == 0 ? 70 : 18;
    const Index n = 7 + up_to(seed % 3 == 0 ? 30 : 600);
    const Index p = up_to(widest);
    const Index q = up_to(widest);
    check(seed, n, p, q, up_to(12));
  }
}

/// Each view and estimator, through a fit, its scores, and every kind of resampling.
void check_models(unsigned seed, Index rows, Index p, Index q) {
  std::mt19937 random(seed);
  const Storage x(random, 1, rows, p);
  const Storage y(random, 1, rows, q);
  const Storage z(random, 1, rows, 3);
  const cancor::Features lags{.lags = {0, 1, 2, 3, 4, 5, 6, 7, 8, 10}};
  const cancor::Features kernel{.kernel = cancor::Kernel::rbf, .landmarks = 21};
  for (int model = 0; model < 8; ++model) {
    const cancor::Ridge ridge{model == 3 ? HUGE_VAL : 0.5};
    const std::array<cancor::Features, 8> features{
        {lags, {.pca = 2}, kernel, {.sparsity = 0.6}, {.keep = 2}}};
    cancor::Options options{.components = 1,
                            .x = ridge,
                            .y = ridge,
                            .execution = {3},
                            .fill_missing = model == 5,
                            .features = {features[model], features[model]},
                            .window = model == 6 ? rows / 3 : 0,
                            .step = 2};
    cancor::Data data{x.first(), y.first(), {}, model % 2 == 1 ? z.first() : cancor::Tables{}};
    if (model == 7) {
      data = {x.first(), y.first(), {}, {}, {static_cast<cancor::Table>(z.first())}};
      options.sets = {{p, ridge}, {q, ridge}, {3, ridge}};
    }
    const cancor::Model fitted = cancor::fit(data, options);
    expect(fitted.correlations()[0] > 0, "a model's correlation", seed);
    if (model == 6) continue;
    cancor::Array scores;
    cancor::score(fitted.records(), data, options, scores);
    expect(close(scores.values, fitted.correlations()), "a model's score", seed);
    const cancor::Resampling plan{.folds = 3, .resamples = 5, .memory = model % 3};
    const double held_out = cancor::cross_validate(data, options, plan).correlations[0];
    expect(close(cancor::tune(data, options, plan, {{{ridge.value}, {ridge.value}}}).scores,
                 {&held_out, 1}),
           "a model's grid", seed);
    expect(cancor::permutation_test(data, options, plan).pvalues[0] > 0, "a model's test", seed);
    expect(cancor::bootstrap(data, options, plan, fitted.records().data, 0.9).degenerate == 0,
           "a model's bootstrap", seed);
  }
  const std::array<cancor::Table, 2> layers{static_cast<cancor::Table>(y.first()),
                                            static_cast<cancor::Table>(z.first())};
  for (const auto measure : {cancor::Measure::svcca, cancor::Measure::cca, cancor::Measure::pwcca,
                             cancor::Measure::cka}) {
    expect(std::abs(cancor::similarity(layers, layers, measure)[0] - 1) < 1e-6, "similarity", seed);
  }
}

}  // namespace

int main() try {
  check_covariances_and_errors();
  check_many_columns_under_infinite_penalties();
  check_float32(1, 701, 169, 163, cancor::default_tolerance);
  check_float32(2, 9'001, 41, 43, 1e-3);
  check_models(1, 1203, 9, 5);
  check_models(2, 61, 70, 6);
  check_models(5, 401, 3, 11);
  check(1, 20'011, 9, 17, 2);
  for (const unsigned seed : {21, 22, 23, 24}) check(seed, 9'001, 21, 14, 1);
  check(3, 701, 331, 329, 1);
  check(4, 801, 161, 150, 1);
  check(6, 203, 3001, 5, 2);
  check(7, 61, 3, 2, 1001);
  check(11, 2001, 1, 2, 3);
  check(14, 300, 90, 2, 1);
  std::vector<std::thread> callers;
  callers.reserve(4);
  for (unsigned i = 0; i < 4; ++i) callers.emplace_back(check_small, 100 + 50 * i, 150 + 50 * i);
  for (std::thread& caller : callers) caller.join();
  std::printf("%s: %d passed, %d failed\n", cancor::build_info().instruction_set, passed.load(),
              failed.load());
  return failed > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
