// MatMulInteger and ConvInteger with constant weights, and their epilogues.
#include "integer_method.h"

namespace graft::simd {

ByteFilter::ByteFilter(Node node) {
  const Tensor tensor = node.input(1).constant();
  data = tensor.data<uint8_t>();
  flip = flip_of(tensor.dtype()) ^ 128;
  if (node.is("ConvInteger")) {
    kernel = tensor.shape().slice(2);
    groups = node.integer("group");
    taps = input_stride = product(kernel);
    outputs = tensor.dim(0);
    inputs = tensor.dim(1);
    output_stride = inputs * taps;
    const Ints dilations = node.ints("dilations");
    has_dense_rows = groups == 1 && (dilations.empty() || dilations.back() == 1);
  } else {
    inputs = tensor.dim(0);
    outputs = input_stride = tensor.dim(1);
    output_stride = 1;
  }
  const auto given = widened_elements<int64_t>(node.input(3).constant());
  for (int64_t i = 0; i < outputs; ++i)
    zero_points.push_back(static_cast<int32_t>(given[i % given.size()]) - flip);
}

namespace {

class IntegerProduct {
 public:
  IntegerProduct(const Group& group, const ByteFilter& filter)
      : input_(*group.operand(group.first().input(0)).input()),
        grid_(group, group.first().input(0).dtype(), {}, group.first().input(2)),
        kernel_(filter.kernel),
        channels_(filter.outputs),
        epilogue_(group) {
    if (group.first().is("ConvInteger")) window_.emplace(group.first());
    if (filter.groups > 1 && filter.inputs == 1 && filter.outputs == filter.groups) {
      method_ = depthwise_integer_method(filter, group.pool());
    } else {
      method_ =
          direct_integer_method(filter, group.first().input(0).dtype() == DType::i8, group.pool());
    }
  }

  void operator()(const Preparation& preparation) const {
    if (preparation.output().count() == 0) return preparation.run([](const Call&) {});
    epilogue_.check(preparation, channels_);
    preparation.run(
        [this, work = method_(geometry_for(preparation), preparation)](const Call& call) {
          work({call, epilogue_, call.input(input_).data<uint8_t>(), grid_(call)});
        });
  }

 private:
  Geometry geometry_for(const Operands& call) const {
    if (window_) {
      const Image from(call.input(input_).shape(), false);
      return {from, Image(call.output().shape(), false), window_->resolve(from.spatial, kernel_)};
    }
    const int64_t rows = call.output().count() / channels_;
    return {Image({1, rows, call.input(input_).dim(-1)}, true),
            Image({1, rows, channels_}, true),
            {{.input = rows, .output = rows}}};
  }

  size_t input_;
  GridSource grid_;
  std::optional<Window> window_;
  Sizes kernel_;
  int64_t channels_;
  IntegerEpilogue epilogue_;
  IntegerMethod method_;
};

bool claims(Node node) {
  const Tensor weights = node.input(1).constant();
  if (!weights || weights.count() == 0 || !is_byte(node.input(0).dtype()) ||
      node.input(0).type().constant() || !is_single(node.input(2)) ||
      (node.input(3) && !node.input(3).constant()))
    return false;
  return node.is("ConvInteger") ? weights.rank() <= 4 : weights.rank() == 2;
}

Kernel compile(const Group& group) {
  Kernel kernel{IntegerProduct(group, ByteFilter(group.first()))};
  if (!group.outer().is("Fused")) kernel.packed_inputs = {1};
  return kernel;
}

void choose_layouts(const Group& group, NodeLayouts& layouts) {
  if (group.first().is("ConvInteger")) place_images(group, layouts);
  IntegerEpilogue::choose_layouts(group, layouts);
}

}  // namespace

const Family integer_product{claims, compile, choose_layouts, IntegerEpilogue::extends};

}  // namespace graft::simd
