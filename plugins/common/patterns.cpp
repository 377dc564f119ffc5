#include "common/patterns.h"

namespace graft {

Pass before_layouts(Pass pass) {
  pass.needs.push_back("edges-agree");
  pass.destroys = {"formats-refined", "layouts-assigned"};
  return pass;
}

bool has_dead_values(Graph model) {
  for (const Graph graph : model.with_subgraphs())
    for (const Node node : graph.nodes())
      if (node.has_trait(GRAFT_TRAIT_MAKES_DEAD)) return true;
  return false;
}

Node private_producer(Value value, std::string_view op) {
  return value && value.use_count() == 1 ? value.producer(op) : Node();
}

std::optional<std::vector<int64_t>> constant_integers(Value value) {
  return value.constant() ? value.type().integers() : std::nullopt;
}

std::optional<double> scalar_beside(Value constant, Value partner) {
  const Tensor tensor = constant.constant();
  if (!tensor || tensor.count() != 1) return std::nullopt;
  const Type type = partner.type();
  if (tensor.rank() > (type.has_rank() ? type.rank() : 0)) return std::nullopt;
  switch (tensor.dtype()) {
    case DType::f32:
    case DType::f64:
    case DType::i32:
    case DType::i64: return tensor.item<double>();
    default: return std::nullopt;
  }
}

std::optional<ScalarOperand> scalar_operand(Node node) {
  if (!node || node.input_count() != 2) return std::nullopt;
  const Value left = node.input(0);
  const Value right = node.input(1);
  if (const auto scalar = scalar_beside(right, left)) return ScalarOperand{left, *scalar};
  if (!node.has_trait(GRAFT_TRAIT_COMMUTATIVE)) return std::nullopt;
  if (const auto scalar = scalar_beside(left, right)) return ScalarOperand{right, *scalar};
  return std::nullopt;
}

std::optional<size_t> first_averaged_axis(Node node) {
  if (!node || !node.fault().empty()) return std::nullopt;
  if (node.is("GlobalAveragePool")) return 2;
  if (!node.is("ReduceMean") || !node.flag("keepdims")) return std::nullopt;
  const Type input = node.input(0).type();
  const auto axes = constant_integers(node.input(1));
  if (!input.has_rank() || !axes || axes->empty()) return std::nullopt;

  const size_t rank = input.rank();
  std::vector<bool> averaged(rank);
  for (const int64_t axis : *axes) averaged[normalize_axis(axis, rank)] = true;
  if (!std::is_sorted(averaged.begin(), averaged.end())) return std::nullopt;
  return std::count(averaged.begin(), averaged.end(), false);
}

}  // namespace graft
