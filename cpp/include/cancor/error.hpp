#pragma once

#include <stdexcept>
#include <string>

#include "cancor/export.hpp"
#include "cancor/table.hpp"

namespace cancor {

/// Bad input. The fields say where, for callers that know rows, columns or problems by name.
class CANCOR_API Error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;

  const char* argument = "";
  Index row = -1;
  Index column = -1;
  Index problem = -1;  ///< Flat index into the batch.

  void prefix(const std::string& context) {
    std::invalid_argument::operator=(std::invalid_argument(context + what()));
  }
};

/// The sides have so many independent columns that correlations of 1 are forced.
class CANCOR_API DegenerateError : public Error {
 public:
  using Error::Error;
};

}  // namespace cancor
