# Under pip this builds the Python modules; on its own, the shared library for C++ users.
# Either way the core is compiled once for each instruction set.
cmake_minimum_required(VERSION 3.21...4.1)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(cancor VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(CANCOR_PYTHON "Build the Python modules instead of the C++ library" OFF)
option(CANCOR_WERROR "Treat compiler warnings as errors" OFF)
set(CANCOR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Eigen.cmake)
include(cmake/Variants.cmake)

set(CANCOR_SOURCES
    cpp/src/data/lagged.cpp
    cpp/src/data/load.cpp
    cpp/src/data/narrow.cpp
    cpp/src/data/reader.cpp
    cpp/src/data/rounding.cpp
    cpp/src/data/sample.cpp
    cpp/src/data/side_by_side.cpp
    cpp/src/fitting/bank.cpp
    cpp/src/fitting/batch.cpp
    cpp/src/fitting/centred_data.cpp
    cpp/src/fitting/fit_cov.cpp
    cpp/src/fitting/float32.cpp
    cpp/src/fitting/given_covariances.cpp
    cpp/src/fitting/lanes.cpp
    cpp/src/fitting/one_view.cpp
    cpp/src/fitting/pls.cpp
    cpp/src/fitting/refit_confounds.cpp
    cpp/src/fitting/routes.cpp
    cpp/src/fitting/shared.cpp
    cpp/src/fitting/windows.cpp
    cpp/src/linalg/basis.cpp
    cpp/src/linalg/bisection.cpp
    cpp/src/linalg/cholesky.cpp
    cpp/src/linalg/correlation.cpp
    cpp/src/linalg/divide_conquer.cpp
    cpp/src/linalg/gram.cpp
    cpp/src/linalg/householder.cpp
    cpp/src/linalg/laguerre.cpp
    cpp/src/linalg/matrix.cpp
    cpp/src/linalg/partial_sums.cpp
    cpp/src/linalg/product.cpp
    cpp/src/linalg/ql.cpp
    cpp/src/linalg/secular.cpp
    cpp/src/linalg/svd.cpp
    cpp/src/linalg/symmetric_eigen.cpp
    cpp/src/linalg/tridiagonal.cpp
    cpp/src/models/choice.cpp
    cpp/src/models/fit.cpp
    cpp/src/models/ridge/grid.cpp
    cpp/src/models/ridge/kernel.cpp
    cpp/src/models/ridge/refitted.cpp
    cpp/src/models/ridge/ridge.cpp
    cpp/src/models/ridge/shuffled.cpp
    cpp/src/models/ridge/stepwise.cpp
    cpp/src/models/sets/dense.cpp
    cpp/src/models/sets/sparse.cpp
    cpp/src/models/sets/sparse_step.cpp
    cpp/src/models/sets/unit_columns.cpp
    cpp/src/models/similarity.cpp
    cpp/src/pairs/canonical_pairs.cpp
    cpp/src/pairs/correction.cpp
    cpp/src/pairs/degeneracy.cpp
    cpp/src/pairs/krylov.cpp
    cpp/src/pairs/pairs.cpp
    cpp/src/resampling/bootstrap.cpp
    cpp/src/resampling/complement.cpp
    cpp/src/resampling/cross_validate.cpp
    cpp/src/resampling/design.cpp
    cpp/src/resampling/estimator.cpp
    cpp/src/resampling/folds.cpp
    cpp/src/resampling/held_out.cpp
    cpp/src/resampling/pairings.cpp
    cpp/src/resampling/permutation.cpp
    cpp/src/resampling/serial.cpp
    cpp/src/resampling/shuffling.cpp
    cpp/src/resampling/training.cpp
    cpp/src/resampling/tune.cpp
    cpp/src/resampling/units.cpp
    cpp/src/runtime/arena.cpp
    cpp/src/runtime/config.cpp
    cpp/src/runtime/parallel.cpp
    cpp/src/scoring/affine.cpp
    cpp/src/scoring/apply.cpp
    cpp/src/scoring/paired_sums.cpp
    cpp/src/scoring/regression.cpp
    cpp/src/scoring/row_map.cpp
    cpp/src/scoring/wilks.cpp
    cpp/src/streaming/chunk.cpp
    cpp/src/streaming/moments.cpp
    cpp/src/streaming/row_summary.cpp
    cpp/src/streaming/scatter.cpp
    cpp/src/streaming/snapshot.cpp
    cpp/src/streaming/summary.cpp
    cpp/src/summary/columns.cpp
    cpp/src/summary/covariances.cpp
    cpp/src/views/columns.cpp
    cpp/src/views/kernel.cpp
    cpp/src/views/views.cpp
    cpp/src/whitening/accuracy.cpp
    cpp/src/whitening/axes.cpp
    cpp/src/whitening/factors.cpp
    cpp/src/whitening/penalty.cpp
    cpp/src/whitening/preconditioner.cpp
    cpp/src/whitening/rank.cpp
    cpp/src/whitening/row_space.cpp
    cpp/src/whitening/whitened_view.cpp
    cpp/src/whitening/whitener.cpp)

if(CANCOR_PYTHON)
  include(cmake/PythonModules.cmake)
else()
  include(cmake/Library.cmake)
endif()
