// %p = MatMul(%x: f16, %w)          %p = MatMul(Cast(%x) {to = f32}, %w in f32)
// %y = Relu(%p)               =>    %y = Cast(Relu(%p)) {to = f16}
#include <unordered_set>

#include "common/convert.h"
#include "common/patterns.h"

namespace graft {
namespace {

using Names = std::unordered_set<std::string_view>;

bool is_half(Value value) {
  return value && (value.dtype() == DType::f16 || value.dtype() == DType::bf16);
}

bool computes(Node node) {
  static const Names layers{"AveragePool",
                            "BatchNormalization",
                            "BiasAdd",
                            "Conv",
                            "ConvTranspose",
                            "Einsum",
                            "GRU",
                            "Gemm",
                            "GlobalAveragePool",
                            "GlobalMaxPool",
                            "GroupNormalization",
                            "InstanceNormalization",
                            "LSTM",
                            "LayerNormalization",
                            "LogSoftmax",
                            "LpNormalization",
                            "MatMul",
                            "MaxPool",
                            "RMSNormalization",
                            "RNN",
                            "Resize",
                            "Softmax",
                            "graft.Attention"};
  if (node.has_trait(GRAFT_TRAIT_ELEMENTWISE)) return !node.op().ends_with("Cast");
  return node.op().starts_with("Reduce") || layers.contains(node.op());
}

// These are as fast in halves, so they only follow what is wide already.
bool moves(Node node) {
  static const Names names{"Concat",  "Expand",  "Flatten",   "Gather",   "Identity",
                           "Pad",     "Reshape", "Shape",     "Slice",    "Split",
                           "Squeeze", "Tile",    "Transpose", "Unsqueeze"};
  return names.contains(node.op());
}

// For these, the rounding of an operand can make all the difference, so it stays.
bool jumps(Node node) {
  static const Names names{"Ceil", "Floor", "Mod", "Round", "Shrink", "Sign", "ThresholdedRelu"};
  return node.output().dtype() == DType::boolean || names.contains(node.op());
}

class Widening {
 public:
  bool rewrite(const Rewriter& rewriter, Node node) {
    const Value given = wide_original(node.input(0));
    if (given && node.is("Cast") && node.output().dtype() == DType::f32) {
      Rewriter::replace(node, given);
      return true;
    }
    if (!computes(node) && !(given && moves(node))) return false;

    NodeSpec spec = rewriter.spec_of(node);
    for (Value& input : spec.inputs) {
      if (!is_half(input)) continue;
      const Value original = jumps(node) ? Value() : wide_original(input);
      input = original ? original : widened(rewriter, input);
    }
    const Node twin = rewriter.add(spec);
    if (!twin.fault().empty()) return false;
    for (const Value output : node.outputs()) {
      Value result = twin.output(output.index());
      if (is_half(output) && !is_half(result)) {
        result = rewriter.add("Cast", {result}, {{"to", output.dtype()}});
        narrowings_.insert(result.producer());
      }
      Rewriter::replace(output, result);
    }
    return true;
  }

 private:
  // Only past the Casts that this pass added: the model's own must still round.
  Value wide_original(Value value) const {
    const Node cast = value.producer("Cast");
    return narrowings_.contains(cast) ? cast.input(0) : Value();
  }

  // Weights are converted here, because they may be more than constant-fold would add.
  static Value widened(const Rewriter& rewriter, Value value) {
    const Tensor half = value.constant();
    if (!half) return rewriter.add("Cast", {value}, {{"to", DType::f32}});
    const Value wide = rewriter.constant(DType::f32, half.shape());
    Converter(half.dtype(), DType::f32)(half.data<uint16_t>(), 1, wide.constant().data(),
                                        half.count());
    return wide;
  }

  std::unordered_set<Node> narrowings_;
};

bool reads_halves(Node node) {
  for (size_t i = 0; i < node.input_count(); ++i)
    if (is_half(node.input(i))) return true;
  return false;
}

// Producers go first, so that each node finds its operands already wide.
void widen_halves(const PassRun& run) {
  Widening widening;
  for (const Graph graph : run.graph().with_subgraphs()) {
    for (const Node node : graph.nodes()) {
      if (node.is_erased() || !reads_halves(node) || !node.fault().empty()) continue;
      run.rewrite(std::string(node.op()), graph,
                  [&](Rewriter& rewriter) { return widening.rewrite(rewriter, node); });
    }
  }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts({.name = "widen-halves",
                                      .summary = "Computes float16 and bfloat16 layers in float32",
                                      .run = graft::widen_halves}));
}
