#include "ir/diff.h"

#include <deque>

#include "ir/text.h"

namespace graft::ir {
namespace {

struct Line {
  char mark;
  std::string_view text;
};

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

// In the new order, with each removed line after the kept one that it used to follow.
std::vector<Line> merge(std::string_view before, std::string_view after) {
  const auto old_lines = lines_of(before);
  const auto new_lines = lines_of(after);
  std::unordered_map<std::string_view, std::deque<size_t>> places;
  for (size_t i = 0; i < old_lines.size(); ++i) places[old_lines[i]].push_back(i);
  std::vector<bool> is_kept(old_lines.size());
  std::vector<std::optional<size_t>> old_places(new_lines.size());
  for (size_t i = 0; i < new_lines.size(); ++i) {
    auto& unclaimed = places[new_lines[i]];
    if (unclaimed.empty()) continue;
    old_places[i] = unclaimed.front();
    is_kept[unclaimed.front()] = true;
    unclaimed.pop_front();
  }

  std::vector<Line> lines;
  const auto add_removed = [&](size_t from) {
    for (; from < old_lines.size() && !is_kept[from]; ++from)
      lines.push_back({'-', old_lines[from]});
  };
  add_removed(0);
  for (size_t i = 0; i < new_lines.size(); ++i) {
    const std::optional<size_t> place = old_places[i];
    lines.push_back({place ? ' ' : '+', new_lines[i]});
    if (place) add_removed(*place + 1);
  }
  return lines;
}

}  // namespace

std::string comparable_text(const Model& model) {
  return print_text(model, {.longest_constant = 16, .comparable = true});
}

std::string diff(std::string_view before, std::string_view after, size_t context) {
  const std::vector<Line> lines = merge(before, after);
  std::string text;
  size_t next = 0;  // The first line that has not been printed.
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].mark == ' ') continue;
    if (i > next + context) {
      if (!text.empty()) text += "  ...\n";
      next = i - context;
    }
    for (; next < lines.size() && next <= i + context; ++next)
      text += cat(lines[next].mark, ' ', lines[next].text, '\n');
  }
  return text;
}

}  // namespace graft::ir
