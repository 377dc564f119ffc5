#include <unordered_map>

#include "group.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

const Family& family_of(Node node) {
  static const std::unordered_map<std::string_view, const Family*> families{
      {"AveragePool", &pool},
      {"Concat", &pieces},
      {"Conv", &conv},
      {"ConvInteger", &integer_product},
      {"ConvTranspose", &conv_transpose},
      {"ConvertLayout", &layout_conversion},
      {"DepthToSpace", &box_copy},
      {"DequantizeLinear", &quantization},
      {"DynamicQuantizeLinear", &dynamic_quantization},
      {"GRU", &recurrent},
      {"Gemm", &matmul},
      {"GlobalAveragePool", &reduction},
      {"GlobalMaxPool", &reduction},
      {"InstanceNormalization", &normalization},
      {"LSTM", &recurrent},
      {"LayerNormalization", &normalization},
      {"LogSoftmax", &softmax},
      {"MatMul", &matmul},
      {"MatMulInteger", &integer_product},
      {"MaxPool", &pool},
      {"Pad", &box_copy},
      {"QuantizeLinear", &quantization},
      {"RMSNormalization", &normalization},
      {"RNN", &recurrent},
      {"ReduceL1", &reduction},
      {"ReduceMax", &reduction},
      {"ReduceMean", &reduction},
      {"ReduceMin", &reduction},
      {"ReduceSum", &reduction},
      {"ReduceSumSquare", &reduction},
      {"Resize", &resize},
      {"Slice", &box_copy},
      {"Softmax", &softmax},
      {"SpaceToDepth", &box_copy},
      {"Split", &pieces},
      {"Transpose", &transposition},
      {"com.microsoft.MatMulNBits", &narrow_matmul},
      {"graft.Attention", &attention},
  };
  if (wide.claims(node)) return wide;
  if (node.is("Conv") && computed_conv.claims(node)) return computed_conv;
  const auto found = families.find(node.op());
  return found == families.end() ? elementwise : *found->second;
}

class SimdExecutor : public Executor {
 public:
  explicit SimdExecutor(bool pairs_products) : weights_(pairs_products) {}

  // A Fused node can come from a file, so its body is checked like any group.
  bool claims(Node node) const override {
    const Group group(node, weights_);
    if (group.nodes().empty() || !group.first().fault().empty() ||
        !family_of(group.first()).claims(group.first()))
      return false;
    std::vector<Node> accepted{group.first()};
    for (const Node next : std::span(group.nodes()).subspan(1)) {
      if (!extends(accepted, next)) return false;
      accepted.push_back(next);
    }
    return !node.is("Fused") || (family_of(group.first()).extends &&
                                 node.subgraph(0).results() == accepted.back().outputs());
  }

  bool extends(const std::vector<Node>& group, Node next) const override {
    const Family& family = family_of(group.front());
    return family.extends && family.extends(group, next);
  }

  void choose_layouts(Node node, NodeLayouts& layouts) const override {
    const Group group(node, weights_);
    if (const auto choose = family_of(group.first()).choose_layouts) choose(group, layouts);
  }

  Kernel compile(Node node) const override {
    const Group group(node, weights_);
    Kernel kernel = family_of(group.first()).compile(group);
    // Every kernel here copies the float32 constants that it reads.
    for (size_t i = 0; i < std::min<size_t>(node.input_count(), 64); ++i)
      if (is_f32_constant(node.input(i))) kernel.packed_inputs.push_back(i);
    return kernel;
  }

 private:
  mutable WeightPool weights_;
};

std::unique_ptr<Executor> open(const Attributes& options) {
  choose_target();
  log(GRAFT_LOG_INFO, "simd: running on ", current_target().name);
  const std::string_view pairing = options.text("pair_products");
  require(pairing == "auto" || pairing == "always" || pairing == "never", "pair_products is \"",
          pairing, "\"; it can be auto, always or never");
  return std::make_unique<SimdExecutor>(pairing == "auto" ? current_target().has_spare_adders
                                                          : pairing == "always");
}

}  // namespace
}  // namespace graft::simd

GRAFT_PLUGIN(registry) {
  registry.add(graft::ExecutorDefinition{
      .name = "simd",
      .summary = "Runs float32 networks with fused, threaded vector kernels on packed weights",
      .open = graft::simd::open,
      .options = {{"pair_products", "auto"}},
      .needs = {"edges-agree", "layouts-assigned"},
      .layouts = {"channels-last"},
      .compiles_concurrently = true});
}
