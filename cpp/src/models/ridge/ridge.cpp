#include "models/ridge/ridge.hpp"

#include "fitting/one_view.hpp"
#include "pairs/canonical_pairs.hpp"

namespace cancor {
namespace {

bool has_pca(const Options& options) {
  return options.features[0].pca > 0 || options.features[1].pca > 0;
}

/// CCA of the leading principal axes. Cross-loadings reach beyond those, so they take two passes.
void solve_reduced(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
                   double* record) {
  const auto regs = penalties_of(problem, options);
  const std::array kept{options.features[0].pca, options.features[1].pca};
  const Decomposition parts =
      decompose(arena, problem, options, {regs[0] > 0, regs[1] > 0}, kept, default_tolerance)
          .leading(kept);
  const std::array sides{whiten(arena, parts.axes[0], regs[0]).side,
                         whiten(arena, parts.axes[1], regs[1]).side};
  write_pairs(arena, sides, parts.penalised(arena, regs), problem.sample_size, layout, record);
  write_confounds(problem, layout, record);
  const Index k = layout.components;
  for (int s = 0; s < 2 && !layout.correlations_only; ++s) {
    const SideLayout& at = layout.sides[s];
    const SideLayout& other = layout.sides[1 - s];
    const auto weights = padded(arena, record + at.weights, at.cols, k);
    as_array(weights).colwise() *= as_vector(record + at.std, at.cols).transpose();
    // The readers' own states may be of sums in a basis.
    const auto reader = [&](int side) {
      Reader own = problem.sides[side];
      own.state = sides[side].columns.state;
      return own;
    };
    const auto scores = scores_of(arena, reader(s), sides[s].columns, weights);
    field_of(record, other.cross_loadings, other.cols, k) =
        as_array(loadings_of(arena, reader(1 - s), sides[1 - s].columns, scores));
  }
}

}  // namespace

std::array<double, 2> penalties_of(CentredData& problem, const Options& options) {
  const auto penalty = [&](int s) {
    const Scratch scratch;
    const Ridge& ridge = ridge_of(options, s);
    return ridge.shrinkage
               ? view_products(scratch, problem.sides[s], problem.sample_size, ridge).reg
               : ridge.value;
  };
  return {penalty(0), penalty(1)};
}

void solve_linear(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
                  double* record) {
  (has_pca(options) ? solve_reduced : solve)(arena, problem, options, layout, record);
}

void RidgeCca::solve(Arena& arena, CentredData& problem, const Options& options,
                     const Layout& layout, double* record) const {
  const bool linear = problem.kernels[0] == nullptr && problem.kernels[1] == nullptr;
  (linear ? solve_linear : solve_with_kernels)(arena, problem, options, layout, record);
}

Extras RidgeCca::extras(const Options& options) const {
  return {.cross_loadings = has_pca(options)};
}

bool RidgeCca::solves_from_sums(const Options& options) const {
  return !has_pca(options) && !has_kernel(options) && !options.fill_missing && !is_strict(options);
}

}  // namespace cancor
