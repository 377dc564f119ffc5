// Einsum's equation, applied to its operands' shapes.
#pragma once

#include <graft/shape.h>

#include <map>
#include <string>
#include <vector>

namespace graft {

// Each axis has one character as its label. An ellipsis becomes digits, one for each of its axes.
struct Einsum {
  Einsum(std::string_view equation, const std::vector<Shape>& operands);

  Shape shape_of(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;
  std::map<char, Dim> dims;  // An operand's axis has its label's size, or else size 1.
};

}  // namespace graft
