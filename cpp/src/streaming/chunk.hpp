#pragma once

#include "stages/covariances.hpp"

namespace cancor {

/// Rows whose scatter is that of a measured chunk, with each column multiplied by its gain.
/// They are triangular, unless the chunk has fewer rows than columns. Changes `sums`.
Matrix<double> chunk_as_rows(Arena& arena, const Covariances<double>& sums,
                             const std::array<Reader, 2>& readers, const double* gains);

}  // namespace cancor
