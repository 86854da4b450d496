#include "models/ridge/ridge.hpp"

namespace cancor {

const Estimator& estimator_for(const Options& /*options*/) {
  static const RidgeCca ridge;
  return ridge;
}

}  // namespace cancor
