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
  // The labels of the output, and of the operands after this one.
  std::string needed_after(size_t operand) const;

  std::vector<std::string> inputs;
  std::string output;
  std::map<char, Dim> dims;  // An operand's axis has its label's size, or else size 1.
};

// Those of `labels` that are in `others`, or that are not; each once.
std::string labels_within(std::string_view labels, std::string_view others);
std::string labels_without(std::string_view labels, std::string_view others);

// Two terms as a product of [batch, rows, summed] and [batch, summed, columns]. Their labels that
// are not here must be summed away first.
struct EinsumPair {
  // `needed` are the labels of the output and of the later terms.
  EinsumPair(std::string_view left, std::string_view right, std::string_view needed);

  std::string batch, rows, summed, columns;
};

}  // namespace graft
