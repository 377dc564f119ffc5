// Conv, ConvTranspose, MatMul and Gemm, with their post-ops.
#include "common/axis_order.h"
#include "post_ops.h"

namespace graft::onednn {
namespace {

constexpr auto inference = dnnl::prop_kind::forward_inference;

// A primitive that multiplies a source by weights. All but `output` are as it sees them.
struct Product {
  Buffer source;
  std::function<Buffer(const Desc& wanted)> weights;
  std::optional<Buffer> bias;
  Buffer output;
  PostOps::View view;
  std::function<dnnl::primitive_desc(const Desc& source, const Desc& target, const dnnl::post_ops&)>
      implement;
  std::optional<size_t> weights_input;
};

// oneDNN's reference code is up to a hundred times slower than the rest.
bool is_fast(const dnnl::primitive_desc& primitive) {
  return primitive && !std::string_view(primitive.impl_info_str()).starts_with("ref");
}

void add_primitive(Plan& plan, const Product& product, const dnnl::primitive_desc& primitive,
                   const Buffer& target, std::map<int, Buffer> arguments = {}) {
  arguments[DNNL_ARG_SRC] = plan.reordered(product.source, primitive.src_desc(0));
  arguments[DNNL_ARG_WEIGHTS] = product.weights(primitive.weights_desc(0));
  if (product.bias) arguments[DNNL_ARG_BIAS] = *product.bias;
  arguments[DNNL_ARG_DST] = target;
  plan.add(primitive, std::move(arguments));
}

// One primitive, if oneDNN has fast code for it. Otherwise the post-ops follow on their own and,
// if that is not enough, the tensors go through the layouts that it prefers.
void add_product(Plan& plan, const Product& product, const PostOps& post_ops) {
  const Buffer& output = product.output;
  const Desc& source = product.source.desc;
  const Buffer target = output.seen_as(product.view(output.desc).value_or(output.desc));
  if (const auto fusion = post_ops.fuse(plan, output, product.view,
                                        {product.source.input, product.weights_input})) {
    if (const auto fused = product.implement(source, target.desc, fusion->post_ops);
        is_fast(fused)) {
      if (fusion->summand) plan.move_to_output(*fusion->summand, output);
      return add_primitive(plan, product, fused, target, fusion->arguments);
    }
  }

  if (const auto alone = product.implement(source, target.desc, {}); is_fast(alone)) {
    add_primitive(plan, product, alone, target);
  } else {
    const auto free = product.implement(any_layout(source), any_layout(target.desc), {});
    require(static_cast<bool>(free), "oneDNN has no primitive for these shapes");
    const Buffer result = plan.temporary(free.dst_desc(0));
    add_primitive(plan, product, free, result);
    plan.reorder(result, target);
  }
  post_ops.run(plan, output, output);
}

class Convolution {
 public:
  explicit Convolution(const Group& group)
      : is_transposed_(group.first().is("ConvTranspose")),
        order_(group.first()),
        window_(group.first()),
        source_(group.operand(group.first().input(0))),
        layout_(group.output_layout()) {
    const Node node = group.first();
    const Tensor filter = node.input(1).constant();
    kernel_ = permute(filter.shape(), order_.filter_axes(filter.rank())).slice(2);
    weights_ = std::make_shared<Weights>(filter, describe_filter(filter, node.integer("group")));
    if (node.input(2)) {
      const Tensor bias = node.input(2).constant();
      bias_.emplace(bias, bias.shape());
      Sizes shape = Sizes::filled(filter.rank(), 1);
      shape[normalize_axis(order_.channel_axis(), shape.size())] = bias.count();
      if (bias.count() == 1) {
        bias_and_post_ops_.append_linear(1, bias.item<float>());
      } else {
        bias_and_post_ops_.append_add({bias, shape});
      }
    }
    post_ops_.append_rest(group);
    bias_and_post_ops_.append_rest(group);
  }

  void operator()(Plan& plan) const {
    const Buffer source = source_.buffer(plan);
    const Buffer output = plan.output(layout_);
    const Sizes axes = order_.image_axes(kernel_.size() + 2);
    const auto view = [&](const Desc& desc) { return permuted(desc, axes); };
    if (source.is_empty()) {
      plan.fill(output, 0);
      return bias_and_post_ops_.run(plan, output, output);
    }

    // A deconvolution would take both, but run them in reference code.
    std::optional<Buffer> bias;
    if (bias_ && !is_transposed_) bias = bias_->buffer(plan);
    const Sizes spatial = shape_of(view(source.desc)).slice(2);
    const WindowDims window(is_transposed_ ? window_.resolve_transposed(spatial, kernel_)
                                           : window_.resolve(spatial, kernel_));
    const auto convolve = [&](const Desc& from, const Desc& to, const dnnl::post_ops& post_ops) {
      const auto as = [&]<class Primitive>(std::type_identity<Primitive>, dnnl::algorithm method) {
        return implement(
            typename Primitive::desc(inference, method, from, any_layout(weights_->desc()),
                                     bias ? bias->desc : Desc(), to, window.strides, window.gaps,
                                     window.before, window.after),
            post_ops);
      };
      return is_transposed_ ? as(std::type_identity<dnnl::deconvolution_forward>(),
                                 dnnl::algorithm::deconvolution_direct)
                            : as(std::type_identity<dnnl::convolution_forward>(),
                                 dnnl::algorithm::convolution_direct);
    };
    add_product(plan,
                {.source = source.seen_as(view(source.desc)),
                 .weights = [&](const Desc& wanted) { return weights_->in_layout(wanted); },
                 .bias = bias,
                 .output = output,
                 .view = view,
                 .implement = convolve},
                is_transposed_ ? PostOps() : post_ops_);
    if (is_transposed_) bias_and_post_ops_.run(plan, output, output);
  }

 private:
  // As [groups, outputs of a group, inputs of a group, taps...], without a lone group.
  Desc describe_filter(Tensor filter, int64_t groups) const {
    const Sizes axes = order_.filter_axes(filter.rank());
    Sizes shape = permute(filter.shape(), axes);
    Sizes strides = permute(strides_of(filter.shape()), axes);
    shape[0] /= groups;
    const int64_t group_stride = shape[0] * strides[0];
    if (is_transposed_) {
      std::swap(shape[0], shape[1]);
      std::swap(strides[0], strides[1]);
    }
    if (groups > 1) {
      shape.insert(0, groups);
      strides.insert(0, group_stride);
    }
    return describe_strided(shape, strides);
  }

  bool is_transposed_;
  AxisOrder order_;
  Window window_;
  Operand source_;
  std::string layout_;
  Sizes kernel_;
  std::shared_ptr<Weights> weights_;
  std::optional<Operand> bias_;
  PostOps post_ops_;
  PostOps bias_and_post_ops_;
};

bool claims_convolution(Node node) {
  const Ints strides = node.ints("strides");
  const Ints extra = node.ints("output_padding");
  for (size_t i = 0; i < extra.size(); ++i)
    if (extra[i] >= (i < strides.size() ? strides[i] : 1)) return false;
  return is_image(node.input(0)) && is_f32_constant(node.input(1)) &&
         (!node.input(2) || is_f32_constant(node.input(2))) && has_modest_window(node);
}

void choose_convolution_layouts(const Group& group, const std::string& blocked,
                                NodeLayouts& layouts) {
  const Node node = group.first();
  const Placement image = image_placement(node, blocked);
  group.place_alike(image, layouts);
  if (group.rest().empty()) std::ranges::fill(layouts.inputs, Placement());  // The weights.

  // oneDNN reads a picture's colours as they come; a block would be mostly padding.
  const Dim channels = node.input(0).type().dim(1);
  const bool reads_picture = node.is("Conv") && node.integer("group") == 1 &&
                             channels.is_static() && channels.value() <= 3 &&
                             group.placement(node.input(0)).is_plain();
  group.place(node.input(0), reads_picture ? Placement() : image, layouts);
}

Kernel compile_convolution(const Group& group) {
  Kernel kernel = planned_kernel(Convolution(group));
  if (group.rest().empty()) kernel.packed_inputs = {1};
  return kernel;
}

Desc transposed_if(bool transposes, const Desc& matrix) {
  return transposes ? permuted(matrix, {1, 0}) : matrix;
}

class MatrixProduct {
 public:
  explicit MatrixProduct(const Group& group)
      : transposes_left_(AttributeSource(group.first()).is_set("transA")),
        transposes_right_(AttributeSource(group.first()).is_set("transB")),
        left_(group.operand(group.first().input(0))) {
    const Node node = group.first();
    if (has_weights(node)) {
      const Tensor matrix = node.input(1).constant();
      weights_ = std::make_shared<Weights>(
          matrix, transposed_if(transposes_right_, describe(matrix.shape())));
    } else {
      right_ = group.operand(node.input(1));
    }
    if (node.is("Gemm") && node.real("alpha") != 1) post_ops_.append_linear(node.real("alpha"), 0);
    if (node.input(2)) post_ops_.append_add(group.operand(node.input(2)));
    post_ops_.append_rest(group);
  }

  static bool has_weights(Node node) {
    return is_f32_constant(node.input(1)) && node.input(1).type().has_rank(2);
  }

  void operator()(Plan& plan) const {
    const Buffer output = plan.output({});
    const Sizes shape = shape_of(output.desc);
    const Buffer left = left_.buffer(plan, shape.size());
    if (left.is_empty()) {
      plan.fill(output, 0);
      return post_ops_.run(plan, output, output);
    }

    Product product{.source = left.seen_as(transposed_if(transposes_left_, left.desc)),
                    .output = output};
    Desc right;
    if (right_) {
      const Buffer buffer = right_->buffer(plan, shape.size());
      right = transposed_if(transposes_right_, buffer.desc);
      product.weights = [buffer](const Desc& wanted) { return buffer.seen_as(wanted); };
      product.weights_input = buffer.input;
      product.view = [](const Desc& desc) { return desc; };
    } else {
      right = any_layout(weights_->desc());
      product.weights = [this](const Desc& wanted) { return weights_->in_layout(wanted); };
      product.view = [&](const Desc& desc) { return as_matrix(desc, shape); };
      if (shape.size() > 2) product.source.desc = as_matrix(left.desc, shape).value_or(Desc());
    }
    product.implement = [&](const Desc& from, const Desc& to, const dnnl::post_ops& post_ops) {
      return implement(dnnl::matmul::desc(from, right, to), post_ops);
    };
    add_product(plan, product, post_ops_);
  }

 private:
  // All of a batch meets the same weights, so its rows make one matrix. None for a tensor that
  // broadcasts along some of them and not the others.
  static std::optional<Desc> as_matrix(const Desc& desc, const Sizes& output) {
    const Sizes shape = shape_of(desc);
    const int64_t rows = product(shape.slice(0, shape.size() - 1));
    if (rows != 1 && rows != product(output.slice(0, output.size() - 1))) return std::nullopt;
    return describe({rows, shape.back()});
  }

  bool transposes_left_;
  bool transposes_right_;
  Operand left_;
  std::optional<Operand> right_;  // Unless there are weights.
  std::shared_ptr<Weights> weights_;
  PostOps post_ops_;
};

bool claims_matrix_product(Node node) {
  const auto is_matrix = [](Value value) {
    return is_f32(value) && value.type().rank() >= 2 && value.type().rank() <= 5;
  };
  return is_matrix(node.input(0)) && is_matrix(node.input(1)) &&
         (!node.input(2) || (is_f32(node.input(2)) && node.real("beta") == 1));
}

Kernel compile_matrix_product(const Group& group) {
  Kernel kernel = planned_kernel(MatrixProduct(group));
  if (group.rest().empty() && MatrixProduct::has_weights(group.first())) kernel.packed_inputs = {1};
  return kernel;
}

}  // namespace

const Family convolution{claims_convolution, compile_convolution, choose_convolution_layouts, true};
const Family matrix_product{claims_matrix_product, compile_matrix_product, nullptr, true};

}  // namespace graft::onednn
