#include "messages/suggest.h"

#include <graft/error.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace graft {
namespace {

bool same_letter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

// Levenshtein's, blind to case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0UZ);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t substituted = diagonal + (same_letter(letter, b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({substituted, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggest(std::string_view name, const std::vector<std::string>& valid) {
  if (valid.empty()) return "; there are none";

  const std::string& nearest = *std::ranges::min_element(
      valid, {}, [&](const std::string& candidate) { return edit_distance(name, candidate); });
  const size_t distance = edit_distance(name, nearest);
  if (distance < name.size() && distance <= std::max<size_t>(2, name.size() / 3))
    return cat("; did you mean \"", nearest, "\"?");

  constexpr size_t most_shown = 30;
  const size_t shown = std::min(valid.size(), most_shown);
  std::string text = "; valid names: ";
  for (size_t i = 0; i < shown; ++i) text += cat(i ? ", \"" : "\"", valid[i], '"');
  if (shown < valid.size()) text += cat(" and ", valid.size() - shown, " more");
  return text;
}

}  // namespace graft
