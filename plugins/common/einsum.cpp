#include "common/einsum.h"

#include <cctype>
#include <numeric>

namespace graft {
namespace {

constexpr std::string_view ellipsis = "...";
constexpr std::string_view arrow = "->";

std::vector<std::string> split_terms(std::string_view text) {
  std::vector<std::string> terms(1);
  for (const char c : text) {
    if (c == ',') {
      terms.emplace_back();
    } else {
      terms.back() += c;
    }
  }
  return terms;
}

// The digits count down to 0, so that ellipses of different ranks align on the right.
std::string expand(std::string term, size_t ellipsis_rank) {
  const size_t place = term.find(ellipsis);
  if (place != std::string::npos) term.erase(place, ellipsis.size());
  for (const char c : term)
    require(std::isalpha(static_cast<unsigned char>(c)), "the equation has a stray '", c, '\'');
  for (size_t i = 0; place != std::string::npos && i < ellipsis_rank; ++i)
    term.insert(place, 1, static_cast<char>('0' + i));
  return term;
}

// The ellipsis, then the letters that occur once, in ASCII order.
std::string implicit_output(std::string_view left) {
  std::string output(ellipsis);
  for (char c = 'A'; c <= 'z'; ++c)
    if (std::ranges::count(left, c) == 1) output += c;
  return output;
}

std::string filter(std::string_view labels, std::string_view others, bool is_in) {
  std::string result;
  for (const char label : labels)
    if (others.contains(label) == is_in && !result.contains(label)) result += label;
  return result;
}

}  // namespace

Einsum::Einsum(std::string_view equation, const std::vector<Shape>& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t split = text.find(arrow);
  const std::string left = text.substr(0, split);
  inputs = split_terms(left);
  require(inputs.size() == operands.size(), "the equation has ", inputs.size(), " terms for ",
          operands.size(), " inputs");

  size_t widest_ellipsis = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = operands[i];
    const size_t ellipsis_rank = shape.size() - std::min(expand(inputs[i], 0).size(), shape.size());
    const std::string labels = expand(inputs[i], ellipsis_rank);
    require(labels.size() == shape.size(), "term \"", inputs[i], "\" does not fit shape ", shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& dim = dims.try_emplace(labels[axis], 1).first->second;
      const auto both = broadcast(dim, shape[axis]);
      require(both.has_value(), "axis ", axis, " of input ", i, " has size ", shape[axis],
              " where the equation needs ", dim);
      dim = *both;
    }
    inputs[i] = labels;
    widest_ellipsis = std::max(widest_ellipsis, ellipsis_rank);
  }

  const bool is_implicit = split == std::string::npos;
  output = expand(is_implicit ? implicit_output(left) : text.substr(split + arrow.size()),
                  widest_ellipsis);
  for (const char label : output) {
    require(dims.contains(label), "the output's label '", label, "' is in no input");
    require(output.find(label) == output.rfind(label), "the output has label '", label, "' twice");
  }
}

Shape Einsum::shape_of(std::string_view labels) const {
  Shape shape;
  for (const char label : labels) shape.push_back(dims.at(label));
  return shape;
}

std::string Einsum::needed_after(size_t operand) const {
  return std::accumulate(inputs.begin() + operand + 1, inputs.end(), output);
}

std::string labels_within(std::string_view labels, std::string_view others) {
  return filter(labels, others, true);
}
std::string labels_without(std::string_view labels, std::string_view others) {
  return filter(labels, others, false);
}

EinsumPair::EinsumPair(std::string_view left, std::string_view right, std::string_view needed)
    : batch(labels_within(labels_within(left, right), needed)),
      rows(labels_within(labels_without(left, right), needed)),
      summed(labels_without(labels_within(left, right), needed)),
      columns(labels_within(labels_without(right, left), needed)) {}

}  // namespace graft
