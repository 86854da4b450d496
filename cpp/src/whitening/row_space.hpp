// A side with more columns than rows, worked on through n x n matrices only.
#pragma once

#include <optional>

#include "whitening/axes.hpp"

namespace cancor {

/// G = Z diag(ratio^2) Z', whole. `scaled` says whether the ratios are all 1.
Matrix<double> row_products(Arena& arena, const Reader& reader, const Columns<double>& columns,
                            bool scaled);

/// Whether a few more columns than there are rows already leave the rows independent.
bool part_shows_full_row_rank(const Reader& reader, const Columns<double>& columns);

/// Whitens by Cholesky factors of G, if it is well-conditioned. The scores are to_loadings'.
std::optional<WhitenedView<double>> whiten_rows(Arena& arena, const Matrix<double>& products,
                                                const Reader& reader,
                                                const Columns<double>& columns, double dimension,
                                                double reg, bool scaled);

/// The same ladder as for columns: the eigenvectors of G, a preconditioned pass, or a QR of Z'.
PrincipalAxes axes_of_rows(Arena& arena, const Matrix<double>& products, const Reader& reader,
                           const Columns<double>& columns, double dimension, bool scaled,
                           double tolerance);

/// Turns combinations of rows, (n, k) each, into weights and loadings: unpadded (cols, k).
void expand_rows(const WhitenedView<double>& side, const Matrix<double>& for_weights,
                 const Matrix<double>& for_loadings, double* weights, double* loadings);

/// other diag(ratio^2) Z', for other rows that are standardised as Z is.
Matrix<double> products_with_rows(Arena& arena, const Reader& other, const PrincipalAxes& axes);

}  // namespace cancor
