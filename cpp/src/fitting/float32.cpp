#include "fitting/float32.hpp"

#include "data/lagged.hpp"
#include "data/side_by_side.hpp"
#include "fitting/one_view.hpp"
#include "pairs/canonical_pairs.hpp"
#include "pairs/correction.hpp"

namespace cancor {
namespace {

/// A glance at all of a side's columns is cheap with so many rows for each. Else it takes only
/// some.
constexpr Index rows_for_full_glance = 75;
constexpr Index glanced_cols = 128;

class Float32Route {
 public:
  Float32Route(CentredData& problem, const Options& options, const Layout& layout)
      : problem_(problem), options_(options), layout_(layout) {}

  /// Whether it would pay if the columns were uncorrelated.
  bool may_pay() const {
    const auto is_unfit = [](const Reader& side) {
      return view_behind<Lagged>(side.table) != nullptr;
    };
    if (options_.solver != Solver::automatic || is_strict(options_) || problem_.sums != nullptr ||
        problem_.wide() || (problem_.bases && any(*problem_.bases)) ||
        work_of(rows()) * saving() < 2e7 || std::ranges::any_of(problem_.sides, is_unfit)) {
      return false;
    }
    // A penalty that is estimated from rough sums errs by about as much as one of them.
    if ((options_.x.shrinkage || options_.y.shrinkage) && options_.tolerance < 1e-5) return false;
    const double typical = product_rounding * expected_growth();
    return pays({typical * sqrt(2 * work_of(cols(0))), typical, typical, options_.tolerance}, 0);
  }

  /// The same for a side as some of its rows and columns show it.
  bool looks_fit(int s) const {
    const Scratch scratch;
    Reader part = problem_.sides[s];
    const Index size = part.table.cols = is_tall() ? cols(s) : std::min(cols(s), glanced_cols);
    part.state = part.state.left(size);
    const Index count = std::min(rows(), 2 * size + 32);
    auto sums = measure_part(scratch, part, count);
    if (!sums) return false;
    // By so much the inverse of a sample's products overstates that of all rows.
    sums->sample_size.error_growth = expected_growth() * work_of(count - size) / work_of(count);
    const auto gram = correlate_side(scratch, *sums, 0);
    const auto seen = whitened(scratch, gram, s, ridge_of(options_, s).value, nullptr);
    if (!seen) return false;
    // Under a power law, the mean of the inverse's diagonal is a power of the count of columns.
    ErrorBound<double> error = seen->side.error;
    if (size < cols(s)) {
      const double inflation = max(error.typical / (product_rounding * expected_growth()), 1.0);
      const double more = std::pow(inflation, log(work_of(cols(s))) / log(work_of(size)) - 1);
      error.typical *= more;
      error.any_pair *= more * sqrt(work_of(cols(s)) / work_of(size));
    }
    return pays(error, s);
  }

  /// Sides that a glance did not show whole are summed and judged before their cross products are.
  std::optional<RoughProblem> measured(Arena& arena) {
    auto& [x, y] = problem_.sides;
    Covariances<double> both;
    if (is_tall()) both = measure_roughly(arena, x, &y, problem_.sample_size);
    RoughProblem out;
    for (const int s : {0, 1}) {
      Reader& reader = problem_.sides[s];
      const int place = is_tall() ? s : 0;
      const auto sums =
          is_tall() ? both : measure_roughly(arena, reader, nullptr, problem_.sample_size);
      if (!(sums.sample_size.error_growth < infinity)) return std::nullopt;
      const Ridge& ridge = ridge_of(options_, s);
      const double reg = ridge.shrinkage ? shrinkage(reader, sums, place) : ridge.value;
      out.grams[s] = correlate_side(arena, sums, place);
      const auto side = whitened(arena, out.grams[s], s, reg, &reader);
      if (!side || !pays(side->side.error, s)) return std::nullopt;
      out.sides[s] = *side;
    }
    out.between =
        is_tall() ? both.between : cross_products<float>(arena, SideBySide(x, &y).stream());
    correlate_between(out.between, out.grams);
    out.k = whitened_cross(arena, out.between, out.sides[0], out.sides[1]);
    return out;
  }

  bool solve(Arena& arena, const RoughProblem& rough, double* record) const {
    std::array sides{rough.sides[0].side, rough.sides[1].side};
    if (!solvable<double>({sides[0].rank, sides[1].rank}, {sides[0].reg, sides[1].reg},
                          problem_.sample_size.dimension)) {
      return false;
    }
    const double error = sides[0].error.any_pair + sides[1].error.any_pair;
    if (sides[0].error.promises(cols(0)) && sides[1].error.promises(cols(1)) &&
        write(arena, sides, rough.k, 2 * error, record)) {
      return true;
    }
    if (!has_few_pairs()) return false;

    const auto pass = [&](Arena& room, const std::array<Matrix<double>, 2>& weights) {
      return score_products(room, rough, weights);
    };
    const bool tested = sides[0].reg + sides[1].reg == 0 && !layout_.correlations_only;
    const Index count = layout_.components;
    const auto pairs = corrected_pairs(arena, rough, pass, count, tested, options_.tolerance);
    if (!pairs) return false;
    for (const int s : {0, 1}) {
      sides[s] = {sides[s].columns, pairs->weights[s], pairs->loadings[s],
                  sides[s].rank,    sides[s].reg,      sides[s].scaled};
    }
    const auto k = zeros(arena, count, count);
    as_array(k).matrix().diagonal() = as_vector(pairs->values, count).transpose();
    // These pairs are exact, but the tests take the logarithm of 1 less each later one.
    if (!write(arena, sides, k, error / 10, record)) return false;
    for (Index i = count; tested && i < static_cast<Index>(min(sides[0].rank, sides[1].rank)); ++i)
      record[layout_.spectrum + i] = min(pairs->values[i], record[layout_.spectrum + i - 1]);
    return true;
  }

 private:
  Index rows() const { return problem_.sides[0].rows.count; }
  Index cols(int s) const { return problem_.sides[s].table.cols; }
  bool is_tall() const { return rows() >= rows_for_full_glance * std::max(cols(0), cols(1)); }
  bool has_few_pairs() const {
    return 2 * carried_pairs(layout_.components) <= std::min(cols(0), cols(1));
  }
  double expected_growth() const { return error_growth(rough_gram_error(rows()).even); }

  /// For each row, in operations: what the products save, less the cost of rounding their factors.
  double saving() const {
    const double all = work_of(cols(0) + cols(1));
    return all * (all / 2 - (is_tall() ? 12 : 40));
  }

  bool pays(const ErrorBound<double>& error, int s) const {
    if (error.promises(cols(s))) return true;
    const bool penalised = options_.x.value + options_.y.value > 0;
    const double pass = work_of(cols(0) + cols(1), 7 * carried_pairs(layout_.components) + 60);
    return has_few_pairs() &&
           expected_passes(error.any_pair, options_.tolerance, penalised) * pass < 0.8 * saving();
  }

  /// No answer unless the rank is clearly full.
  std::optional<ViewWhitening<double>> whitened(Arena& arena, const SideGram<double>& gram, int s,
                                                double reg, const Reader* reader) const {
    const RankEvidence evidence{.reader = reader, .sums_are_rough = true};
    const std::array evidences{&evidence};
    const bool scaled = is_scaled(ridge_of(options_, s));
    const auto out = whiten<double>(arena, gram, reg, scaled, evidences, options_.tolerance);
    if (out.doubtful || out.side.rank < work_of(gram.columns.varying())) return std::nullopt;
    return out;
  }

  ScoreProducts score_products(Arena& arena, const RoughProblem& rough,
                               const std::array<Matrix<double>, 2>& weights) const {
    const Index count = weights[0].rows;
    const Index second = round_up(count, lanes);
    const auto scores = matrix(arena, rows(), 2 * second);
    for (const int s : {0, 1}) {
      const Scratch scratch(arena);
      copy(scores_of(scratch, problem_.sides[s], rough.grams[s].columns,
                     transposed_copy(scratch, weights[s])),
           scores.block(0, s * second, rows(), count));
    }
    ScoreProducts out;
    for (const int t : {0, 1}) {
      const auto products = basis_products(arena, problem_.sides[t], scores);
      scale_columns(products, rough.grams[t].columns.gain);
      for (const int s : {0, 1}) out[s][t] = products.middle_rows(s * second, count);
    }
    return out;
  }

  /// Correlations that rough sums cannot tell from 1 are left to the route that checks their cause.
  bool write(Arena& arena, const std::array<WhitenedView<double>, 2>& sides,
             const Matrix<double>& k, double margin, double* record) const {
    SampleSize<double> sample_size = problem_.sample_size;
    sample_size.dimension = infinity;
    if (write_pairs(arena, sides, k, sample_size, layout_, record)) return false;
    const double largest = as_vector(record + layout_.correlations, layout_.components).maxCoeff();
    return (sides[0].reg > 0 && sides[1].reg > 0) || largest + margin < nearly_one;
  }

  CentredData& problem_;
  const Options& options_;
  const Layout& layout_;
};

}  // namespace

bool solve_in_float32(Arena& arena, CentredData& problem, const Options& options,
                      const Layout& layout, double* record) {
  Float32Route route(problem, options, layout);
  if (!route.may_pay() || !route.looks_fit(0) || !route.looks_fit(1)) return false;
  const Scratch scratch(arena);
  const auto rough = route.measured(scratch);
  return rough && route.solve(scratch, *rough, record);
}

}  // namespace cancor
