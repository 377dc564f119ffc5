// Conv: chooses a method, and gives it its geometry and epilogue.
#include "conv_depthwise.h"
#include "conv_winograd.h"

namespace graft::simd {
namespace {

template <class Method, class... Extra>
Kernel kernel_for(const Group& group, const Filter& filter, Extra... extra) {
  const Node node = group.first();
  return {[method = std::make_shared<const Method>(filter, extra..., group.pool()),
           input = group.operand(node.input(0)), window = Window(node), kernel = filter.kernel,
           nhwc = is_nhwc(node),
           epilogue = Epilogue(group, group.nodes(), channel_axis_of(node), bias_of_filter(node))](
              const Preparation& preparation) {
    const Image from(input.shape(preparation), nhwc);
    const Image to(preparation.output().shape(), nhwc);
    epilogue.check(preparation, to.channels);
    const typename Method::Plan plan(*method, Geometry(from, to, window.resolve(from.spatial, kernel)),
                                     preparation.threads());
    preparation.need_scratch(plan.scratch_floats() * sizeof(float));
    preparation.run([&input, &epilogue, plan](const Call& call) {
      plan.run(call, input.data(call), epilogue, call.scratch<float>());
    });
  }};
}

Kernel compile(const Group& group) {
  const Filter filter(group.first());
  if (DepthwiseConv::suits(filter)) return kernel_for<DepthwiseConv>(group, filter);
  if (const int64_t tile = WinogradConv::best_tile(group.first(), filter))
    return kernel_for<WinogradConv>(group, filter, tile);
  return kernel_for<DirectConv>(group, filter);
}

}  // namespace

const Family conv{has_constant_filter, compile, place_convolution, extends_convolution};

}  // namespace graft::simd
