#pragma once

#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <type_traits>

namespace cancor {

/// Joins text and numbers for an error message.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else if constexpr (std::is_floating_point_v<Part>) {
      std::array<char, 32> digits{};
      std::snprintf(digits.data(), digits.size(), "%.10g", part);
      text += digits.data();
    } else {
      text += std::string_view(part);
    }
  };
  (append(parts), ...);
  return text;
}

}  // namespace cancor
