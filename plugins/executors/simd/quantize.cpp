// Conversions between bytes and floats. The element-wise nodes between them run on pieces that stay
// in cache, so that a sum of two quantised tensors reads and writes only bytes.
#include "chain.h"
#include "grid_source.h"
#include "image.h"

namespace graft::simd {
namespace {

constexpr int64_t piece = 1024;
constexpr size_t most_sources = 4;

size_t count_of(std::span<const Node> nodes, std::string_view op) {
  return std::ranges::count(nodes, op, &Node::op);
}

bool claims(Node node) {
  return has_one_grid(node, "QuantizeLinear") || has_one_grid(node, "DequantizeLinear");
}

bool extends(const std::vector<Node>& group, Node next) {
  if (group.back().is("QuantizeLinear") || group.size() >= Chain::longest ||
      !same_shape(group[0].output().type(), next.output().type()))
    return false;
  if (has_one_grid(next, "DequantizeLinear"))
    return count_of(group, next.op()) < most_sources && !comes_from(group, next.input(1));
  if (!operation_of(next)) return quantizes_result(group, next);
  return std::ranges::all_of(
      operands_of(next), [&](Value value) { return comes_from(group, value) || scalar_of(value); });
}

// Any layout serves, if all have the same. Images are quantised for convolutions.
void choose_layouts(const Group& group, NodeLayouts& layouts) {
  const Value output = group.outer().output();
  const bool quantizes = !group.first().is("DequantizeLinear");
  std::vector<Value> sources;
  for (const Node node : group.nodes())
    if (node == group.first() || node.is("DequantizeLinear")) sources.push_back(node.input(0));
  const bool moves_channels = quantizes || std::ranges::any_of(sources, [&](Value source) {
                                return is_channels_last(group.placement(source));
                              });
  if (!moves_channels || (output.format() != "NCHW" && output.format() != "NCW")) return;
  layouts.outputs[0] = image_placement(false, output.format().size());
  for (const Value source : sources) group.place(source, layouts.outputs[0], layouts);
}

// Calls `body(first, count)` for whole cache lines of bytes, on all threads.
template <class Body>
void share_elements(const Call& call, int64_t count, const Body& body) {
  constexpr int64_t line = 64;
  share(call, divide_up(count, line), count * element_cost,
        [&](int64_t begin, int64_t end, size_t) {
          body(begin * line, std::min(end * line, count) - begin * line);
        });
}

void quantize_input(const Call& call, size_t input, const Grid& grid) {
  share_elements(call, call.output().count(), [&](int64_t first, int64_t count) {
    quantize(call.input(input).data<float>() + first, count, grid,
             call.output().data<uint8_t>() + first);
  });
}

class Requantization {
 public:
  explicit Requantization(const Group& group) {
    std::vector<Value> values;
    std::vector<Node> between;
    for (const Node node : group.nodes()) {
      if (node.is("DequantizeLinear")) {
        sources_.push_back({*group.operand(node.input(0)).input(), {group, node}});
        values.push_back(node.output());
      } else if (node.is("QuantizeLinear")) {
        result_.emplace(group, node);
      } else {
        between.push_back(node);
      }
    }
    chain_ = Chain(between, values);
    for (const Value value : std::span(values).subspan(sources_.size()))
      scalars_.push_back(scalar_of(value).value());
  }

  void operator()(const Preparation& preparation) const {
    for (const Source& source : sources_)
      require(preparation.input(source.input).shape() == preparation.output().shape(),
              "the operands must have the same shape");
    preparation.run([this](const Call& call) {
      share_elements(call, call.output().count(),
                     [&](int64_t first, int64_t count) { run(call, first, first + count); });
    });
  }

 private:
  struct Source {
    size_t input;
    GridSource grid;
  };

  void run(const Call& call, int64_t first, int64_t end) const {
    alignas(64) std::array<std::array<float, piece>, most_sources> buffers;
    Chain::Externals operands;
    for (size_t i = 0; i < sources_.size(); ++i) operands[i] = {buffers[i].data(), 0, 1};
    for (size_t i = 0; i < scalars_.size(); ++i)
      operands[sources_.size() + i] = {&scalars_[i], 0, 0};
    for (; first < end; first += piece) {
      const int64_t count = std::min(piece, end - first);
      float* result = result_ ? buffers[0].data() : call.output().data<float>() + first;
      for (size_t i = 0; i < sources_.size(); ++i)
        dequantize(call.input(sources_[i].input).data<uint8_t>() + first, count,
                   sources_[i].grid(call), chain_.empty() ? result : buffers[i].data());
      if (!chain_.empty()) chain_.run(operands, result, count, 1, count);
      if (result_) quantize(result, count, (*result_)(call), call.output().data<uint8_t>() + first);
    }
  }

  std::vector<Source> sources_;
  std::vector<float> scalars_;
  Chain chain_;
  std::optional<GridSource> result_;
};

Kernel compile(const Group& group) {
  if (group.first().is("DequantizeLinear")) return {Requantization(group)};
  return Kernel::of([input = *group.operand(group.first().input(0)).input(),
                     grid = GridSource(group, group.first())](const Call& call) {
    quantize_input(call, input, grid(call));
  });
}

void quantize_dynamically(const Call& call) {
  const auto [least, most] = range_of(call.input(0).data<float>(), call.input(0).count());
  const auto [scale, zero_point] = DynamicRange(least, most);
  *call.output(1).data<float>() = scale;
  *call.output(2).data<uint8_t>() = zero_point;
  quantize_input(call, 0, {scale, zero_point});
}

}  // namespace

const Family quantization{claims, compile, choose_layouts, extends};
const Family dynamic_quantization{
    [](Node node) { return is_f32(node.input(0)) && !node.input(0).type().constant(); },
    [](const Group&) { return Kernel::of(quantize_dynamically); }, choose_layouts};

}  // namespace graft::simd
