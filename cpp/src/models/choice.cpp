#include "models/ridge/ridge.hpp"
#include "models/sets/estimators.hpp"

namespace cancor {

const Estimator& estimator_for(const Options& options) {
  static constinit const RidgeCca ridge;
  static constinit const SparseCca sparse;
  static constinit const MultiViewCca multi_view;
  const auto is_sparse = [](const Features& side) { return side.sparsity > 0 || side.keep > 0; };
  if (std::ranges::any_of(options.features, is_sparse) ||
      std::ranges::any_of(options.sets, is_sparse, &Set::features))
    return sparse;
  if (!options.sets.empty()) return multi_view;
  return ridge;
}

}  // namespace cancor
