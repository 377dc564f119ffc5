// Conv and its epilogue. A group may also hold a depthwise convolution with the one before it, the
// pointwise one after it, or both.
#include "conv_lines.h"
#include "conv_planes.h"
#include "conv_stream.h"
#include "conv_winograd.h"

namespace graft::simd {
namespace {

using Nodes = std::span<const Node>;

// Each convolution with the element-wise nodes after it.
std::vector<Nodes> layers_of(Nodes nodes) {
  std::vector<Nodes> layers;
  for (auto first = nodes.begin(); first != nodes.end(); first += std::ssize(layers.back()))
    layers.emplace_back(
        first, std::find_if(first + 1, nodes.end(), [](Node node) { return node.is("Conv"); }));
  return layers;
}

bool is_depthwise(Node node) { return DepthwiseConv::suits(Filter(node)); }

bool is_pointwise(Node node) {
  const auto all_are = [&](const char* name, int64_t number) {
    const Ints items = node.ints(name);
    return std::ranges::all_of(items, [=](int64_t item) { return item == number; });
  };
  return Filter(node).taps == 1 && node.integer("group") == 1 && all_are("strides", 1) &&
         all_are("pads", 0);
}

bool stacks(const std::vector<Node>& group, Node previous, Node next) {
  if (!has_constant_filter(next) || is_nhwc(next) != is_nhwc(previous) ||
      group.back().output().only_user() != next || next.input(0) != group.back().output())
    return false;
  // Later layers cannot see the values within earlier ones.
  for (const Node node : Nodes(group).first(group.size() - 1))
    for (const Use use : node.output().uses())
      if (!std::ranges::contains(group, use.node)) return false;
  if (is_depthwise(previous)) return is_pointwise(next);
  return previous == group[0] && is_depthwise(next) && previous.integer("group") == 1 &&
         WinogradConv::best_tile(previous, Filter(previous)) == 0;
}

bool extends(const std::vector<Node>& group, Node next) {
  const Nodes layer = layers_of(group).back();
  if (next.is("Conv")) return stacks(group, layer[0], next);
  return Epilogue::accepts(layer[0], layer.size(), next, channel_axis_of(layer[0]));
}

void choose_layouts(const Group& group, NodeLayouts& layouts) {
  if (suits_planes(group) && is_read_plain(group.outer().output())) return;
  place_images(group, layouts);
  for (const Nodes layer : layers_of(group.nodes()))
    Epilogue::choose_layouts(group, layer, channel_axis_of(layer[0]), layouts.outputs[0], layouts);
}

std::shared_ptr<const ConvMethod> method_for(Node node, WeightPool& pool) {
  const Filter filter(node);
  if (DepthwiseConv::suits(filter)) return std::make_shared<DepthwiseConv>(filter, pool);
  if (const int64_t tile = WinogradConv::best_tile(node, filter))
    return std::make_shared<WinogradConv>(filter, tile, pool);
  if (LineConv::suits(filter)) return std::make_shared<LineConv>(filter, pool);
  return std::make_shared<DirectConv>(filter, pool);
}

struct Layer {
  Layer(const Group& group, Nodes nodes)
      : window(nodes[0]),
        kernel(Filter(nodes[0]).kernel),
        channels(Filter(nodes[0]).major),
        method(method_for(nodes[0], group.pool())),
        epilogue(group, nodes, channel_axis_of(nodes[0]), bias_of_filter(nodes[0])) {}

  Geometry geometry_for(const Image& input) const {
    const WindowAxes axes = window.resolve(input.spatial, kernel);
    Sizes shape{input.batch};
    for (const WindowAxis& axis : axes) shape.push_back(axis.output);
    shape.push_back(channels);
    return {input, Image(shape, true), axes};
  }

  Window window;
  Sizes kernel;
  int64_t channels;
  std::shared_ptr<const ConvMethod> method;
  Epilogue epilogue;
};

class Convolutions {
 public:
  explicit Convolutions(const Group& group)
      : input_(group.operand(group.first().input(0))), nhwc_(is_nhwc(group.first())) {
    for (const Nodes nodes : layers_of(group.nodes())) layers_.emplace_back(group, nodes);
  }

  void operator()(const Preparation& preparation) const {
    Plans plans;
    Image image(input_.shape(preparation), nhwc_);
    for (const Layer& layer : layers_) {
      plans.push_back(layer.method->plan(layer.geometry_for(image), preparation.threads()));
      image = plans.back()->geometry().output;
      layer.epilogue.check(preparation, image.batch * image.size(), image.channels);
    }
    if (const auto stream = stream_of(plans, preparation.threads()); stream && stream->pays()) {
      preparation.need_scratch(stream->scratch_floats() * sizeof(float));
      preparation.run([this, stream = *stream, plans = std::move(plans)](const Call& call) {
        stream.run(call, input_.data(call));
      });
    } else {
      prepare_in_turn(preparation, std::move(plans));
    }
  }

 private:
  using Plans = std::vector<std::unique_ptr<ConvPlan>>;

  std::optional<ConvStream> stream_of(const Plans& plans, size_t threads) const {
    if (plans.size() == 1) return std::nullopt;
    ConvStream::Stage<DirectPlan> before, after;
    ConvStream::Stage<DepthwisePlan> depthwise;
    for (size_t i = 0; i < plans.size(); ++i) {
      if (const auto* plan = dynamic_cast<const DirectPlan*>(plans[i].get())) {
        auto& stage = i == 0 ? before : after;
        stage = {plan, &layers_[i].epilogue};
      } else if (const auto* rows = dynamic_cast<const DepthwisePlan*>(plans[i].get())) {
        depthwise = {rows, &layers_[i].epilogue};
      } else {
        return std::nullopt;
      }
    }
    return ConvStream(before, depthwise, after, threads);
  }

  // The scratch holds the images between the layers, and then what any one layer needs.
  void prepare_in_turn(const Preparation& preparation, Plans plans) const {
    std::vector<int64_t> offsets{0};
    int64_t most = 0;
    for (const auto& plan : plans) {
      const Image& image = plan->geometry().output;
      if (plan != plans.back())
        offsets.push_back(offsets.back() + round_up(image.batch * image.size(), line_floats));
      most = std::max(most, plan->scratch_floats());
    }
    preparation.need_scratch((offsets.back() + most) * sizeof(float));
    preparation.run([this, offsets, plans = std::move(plans)](const Call& call) {
      const float* input = input_.data(call);
      float* scratch = call.scratch<float>();
      for (size_t i = 0; i < plans.size(); ++i) {
        float* output = i + 1 < plans.size() ? scratch + offsets[i] : call.output().data<float>();
        if (plans[i]->geometry().output.size() > 0)
          plans[i]->run({call, layers_[i].epilogue, input, output, scratch + offsets.back()});
        input = output;
      }
    });
  }

  Operand input_;
  bool nhwc_;
  std::vector<Layer> layers_;
};

Kernel compile(const Group& group) {
  return suits_planes(group) ? compile_plane_conv(group.outer()) : Kernel{Convolutions(group)};
}

bool has_computed_filter(Node node) {
  return is_image(node.input(0)) && is_f32(node.input(1)) && !node.input(1).type().constant() &&
         node.input(0) != node.input(1) && (!node.input(2) || is_f32(node.input(2)));
}

// The filter is packed in each run, in the ways that cost least to pack.
Kernel compile_computed(const Group& group) {
  const Node node = group.first();
  const auto bias = node.input(2) ? std::optional(group.operand(node.input(2))) : std::nullopt;
  return Kernel::of(
      [bias, window = Window(node), order = AxisOrder(node), groups = node.integer("group"),
       bare = Epilogue(group, group.nodes(), channel_axis_of(node), {})](const Call& call) {
        const Filter filter(call.input(1), order, groups);
        const Image from(call.input(0).shape(), order.channels_last());
        const Image to(call.output().shape(), order.channels_last());
        const Geometry geometry(from, to, window.resolve(from.spatial, filter.kernel));
        float* output = call.output().data<float>();
        const auto run = [&](const ConvMethod& method) {
          run_with_own_scratch(*method.plan(geometry, call.threads()),
                               {call, bare, call.input(0).data<float>(), output});
        };
        WeightPool pool = WeightPool::on_heap();
        if (filter.minor == 0) {
          std::fill_n(output, call.output().count(), 0.0F);
        } else {
          DepthwiseConv::suits(filter) ? run(DepthwiseConv(filter, pool))
                                       : run(DirectConv(filter, pool));
        }
        if (bias)
          apply_operation({Opcode::add}, {output, to.channels, 1}, {bias->data(call), 0, 1}, output,
                          to.channels, to.batch * to.pixels(), to.channels);
      });
}

}  // namespace

const Family computed_conv{has_computed_filter, compile_computed, place_images};
const Family conv{has_constant_filter, compile, choose_layouts, extends};

}  // namespace graft::simd
