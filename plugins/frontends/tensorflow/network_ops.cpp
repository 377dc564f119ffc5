// Ops on images. They keep the file's format, NHWC or NCHW.
#include "draft.h"

namespace graft::tensorflow {
namespace {

bool has_channels_last(const Draft& op) {
  const std::string_view format = op.text("data_format", "NHWC");
  require(format != "NCHW_VECT_C", "Graft does not read the format ", format);
  return !format.starts_with("NC");
}

Attribute data_format(const Draft& op) {
  return {"data_format", has_channels_last(op) ? "NHWC" : "NCHW"};
}

// Drops the batch and the channels from a list with an item for each axis.
template <class T>
PerAxis<T> spatial(const Draft& op, const PerAxis<T>& items) {
  return has_channels_last(op) ? items.slice(1, items.size() - 1) : items.slice(2);
}

Sizes spatial_steps(const Draft& op, Ints items) {
  const Sizes steps = spatial(op, Sizes(items));
  require(product(steps) == product(Sizes(items)), "Graft only slides windows along spatial axes");
  return steps;
}

// [before..., after...]; empty unless the padding is explicit.
Sizes explicit_pads(const Draft& op) {
  const auto& pairs = op.attribute("explicit_paddings").integers;
  Sizes pads;
  for (const size_t side : {0, 1}) {
    Sizes items;
    for (size_t i = side; i < pairs.size(); i += 2) items.push_back(pairs[i]);
    pads.append(spatial(op, items));
  }
  return pads;
}

Attributes unpadded_window(const Draft& op) {
  Attributes window{data_format(op)};
  for (const char* key : {"strides", "dilations"})
    if (op.has(key)) window.set({key, spatial_steps(op, op.attribute(key).integers)});
  return window;
}

Attributes window(const Draft& op) {
  const std::string_view padding = op.text("padding");
  if (padding == "EXPLICIT") return unpadded_window(op).set({"pads", explicit_pads(op)});
  require(padding == "SAME" || padding == "VALID", "there is no padding \"", padding, '"');
  return unpadded_window(op).set({"auto_pad", padding == "SAME" ? "SAME_UPPER" : "VALID"});
}

Value grouped_convolution(const Draft& op, Value filter, int64_t groups) {
  return op.add("Conv", {op.input(0), filter},
                window(op).set({"filter_format", "HWCN"}).set({"group", groups}));
}

Value convolution(const Draft& op) {
  const Dim channels = op.input(0).type().dim(has_channels_last(op) ? -1 : 1);
  const Dim per_group = op.input(1).type().dim(-2);
  const bool is_known = channels.is_static() && per_group.is_static();
  return grouped_convolution(op, op.input(1),
                             is_known ? max(floor_div(channels, per_group), 1).value() : 1);
}

// The filter [H,W,C,M] is that of C groups, [H,W,1,C*M].
Value depthwise_convolution(const Draft& op) {
  const Value filter = op.input(1);
  const Dim channels = filter.type().dim(-2);
  require(channels.is_static(), "the filter's shape must be known when the model loads");
  return grouped_convolution(op, op.add("Reshape", {filter, op.ints({0, 0, 1, -1})}),
                             channels.value());
}

// Input 0 is the result's shape. If only a run knows that, the whole result is cut to it.
Value transposed_convolution(const Draft& op) {
  const Values operands{op.input(2), op.input(1)};
  const Attribute filter_format{"filter_format", "HWCN"};
  const auto rank = std::ssize(op.attribute("strides").integers);
  const bool is_same = op.text("padding") == "SAME";
  Sizes axes;
  while (std::ssize(axes) < rank) axes.push_back(std::ssize(axes));
  axes = spatial(op, axes);

  const auto known =
      op.is_in_loop && !op.input(0).constant() ? std::nullopt : op.input(0).type().elements();
  const Shape sizes = known ? spatial(op, Shape(known->begin(), known->end())) : Shape();
  if (!sizes.empty() && is_static(sizes) && op.text("padding") != "EXPLICIT") {
    return op.add("ConvTranspose", operands,
                  window(op).set(filter_format).set({"output_shape", sizes_of(sizes)}));
  }

  const Value whole = op.add("ConvTranspose", operands, unpadded_window(op).set(filter_format));
  const Value excess =
      op.add("Gather", {op.add("Sub", {op.shape_of(whole), op.wide(op.input(0))}), op.ints(axes)});
  Sizes stated = explicit_pads(op).slice(0, axes.size());
  if (stated.empty()) stated = Sizes::filled(axes.size(), 0);
  const Value before = is_same ? op.add("Div", {op.add("Max", {excess, op.index(0)}), op.index(2)})
                               : op.ints(stated);
  const Value pads = op.joined({op.add("Neg", {before}), op.add("Sub", {before, excess})});
  return op.add("Pad", {whole, pads, Value(), op.ints(axes)});
}

Translation pool(const char* name) {
  return [name](const Draft& op) {
    Attributes attributes = window(op);
    const bool is_v2 = op.node.op == "MaxPoolV2";
    if (is_v2) attributes.set({"strides", spatial_steps(op, op.fixed_list(2))});
    const auto kernel = is_v2 ? op.fixed_list(1) : op.attribute("ksize").integers;
    return op.add(name, {op.input(0)}, attributes.set({"kernel_shape", spatial_steps(op, kernel)}));
  };
}

Value normalized(const Draft& op, Value mean, Value variance) {
  return op.add("BatchNormalization", {op.input(0), op.input(1), op.input(2), mean, variance},
                {data_format(op), {"epsilon", op.real("epsilon", 1e-4F)}});
}

// In training, the statistics are the batch's, and the outputs their running averages.
Values batch_norm(const Draft& op) {
  if (op.integer("is_training", 1) == 0)
    return {normalized(op, op.input(3), op.input(4)), op.input(3), op.input(4)};

  Sizes axes = has_channels_last(op) ? Sizes{0, 1, 2} : Sizes{0, 2, 3};
  if (op.text("data_format").size() == 5) axes.push_back(axes.back() + 1);
  const auto real = [&](double item) { return op.number(item, DType::f32); };
  const auto flat = [&](Value value) { return op.reshape(value, op.ints({-1})); };
  const auto count = [&](Value value) { return op.cast(op.add("Size", {value}), DType::f32); };
  const Value x = op.cast(op.input(0), DType::f32);
  const Value mean = op.add("ReduceMean", {x, op.ints(axes)});
  const Value centred = op.add("Sub", {x, mean});
  const Value variance =
      flat(op.add("ReduceMean", {op.add("Mul", {centred, centred}), op.ints(axes)}));
  const Value n = op.add("Div", {count(x), count(mean)});
  const Value bessel = op.add("Div", {n, op.add("Max", {op.add("Sub", {n, real(1)}), real(1)})});

  const float weight = op.real("exponential_avg_factor", 1);
  const auto averaged = [&](Value fresh, size_t input) {
    if (weight == 1) return fresh;
    return op.add("Add", {op.add("Mul", {fresh, real(weight)}),
                          op.add("Mul", {op.input(input), real(1 - weight)})});
  };
  return {normalized(op, flat(mean), variance), averaged(flat(mean), 3),
          averaged(op.add("Mul", {variance, bessel}), 4)};
}

// Each pixel is an image of its own. Graft's alpha is for the mean of the squares, not their sum.
Value local_response_norm(const Draft& op) {
  const int64_t size = (Dim(op.integer("depth_radius", 5)) * 2 + 1).value();
  const Value pixels = op.unsqueeze(op.add("Flatten", op.inputs, {{"axis", -1}}), {2, 3});
  const Value rows = op.add("LRN", {pixels},
                            {{"size", size},
                             {"alpha", op.real("alpha", 1) * static_cast<float>(size)},
                             {"beta", op.real("beta", 0.5F)},
                             {"bias", op.real("bias", 1)}});
  return op.reshape(rows, op.shape_of(op.input(0)));
}

Value resize(const Draft& op) {
  const bool is_nearest = op.node.op == "ResizeNearestNeighbor";
  const bool aligns = op.flag("align_corners");
  const bool centres = op.flag("half_pixel_centers");
  const char* centred = is_nearest ? "tf_half_pixel_for_nn" : "half_pixel";
  const char* cornered = aligns ? "align_corners" : "asymmetric";
  Attributes attributes{{"axes", Sizes{1, 2}},
                        {"coordinate_transformation_mode", centres ? centred : cornered}};
  if (is_nearest) {
    attributes.set({"nearest_mode", aligns ? "round_prefer_ceil" : "floor"});
  } else if (op.node.op == "ResizeBilinear") {
    attributes.set({"mode", "linear"});
  } else {
    attributes.set({"mode", "cubic"});
    if (centres) attributes.set({"cubic_coeff_a", -0.5F}).set({"exclude_outside", 1});
  }
  const Value x = is_nearest ? op.input(0) : op.cast(op.input(0), DType::f32);
  return op.add("Resize", {x, Value(), Value(), op.wide(op.input(1))}, attributes);
}

Value crop_and_resize(const Draft& op) {
  return op.add("CropAndResize", op.inputs,
                {{"method", op.text("method", "bilinear")},
                 {"extrapolation_value", op.real("extrapolation_value", 0)}});
}

// [N,H,W,b*b*C] is [N,H,W,b,b,C], and [N,H*b,W*b,C] is [N,H,b,W,b,C].
Value move_blocks(const Draft& op) {
  const int64_t b = op.integer("block_size");
  require(b > 0, "the block size is ", b);
  if (!has_channels_last(op)) return op.add(std::string(op.node.op), op.inputs, {{"blocksize", b}});
  const Value x = op.input(0);
  const Value area = op.index((Dim(b) * b).value());
  const bool spreads = op.node.op == "DepthToSpace";
  const Value n = op.size_of(x, 0);
  const Value sizes = op.add(spreads ? "Mul" : "Div", {op.sizes_of(x, 1, 3), op.index(b)});
  const Value depth = op.add(spreads ? "Div" : "Mul", {op.size_of(x, 3), area});
  const auto size = [&](int64_t axis) { return op.add("Gather", {sizes, op.ints({axis})}); };
  const Value blocks =
      spreads ? op.joined({op.sizes_of(x, 0, 3), op.ints({b, b}), depth})
              : op.joined({n, size(0), op.ints({b}), size(1), op.ints({b}), op.size_of(x, 3)});
  return op.reshape(op.transpose(op.reshape(x, blocks), {0, 1, 3, 2, 4, 5}),
                    op.joined({n, sizes, depth}));
}

// With the later axes as one, the space [N, H*b, W*c, ...] is [N, H,b, W,c, R], and the batch
// [b*c*N, H, W, ...] is [b,c, N, H,W, R].
struct BatchBlocks {
  explicit BatchBlocks(const Draft& op)
      : sizes(op.has("block_size") ? Sizes::filled(2, op.integer("block_size"))
                                   : Sizes(Ints(op.fixed_list(1)))),
        count(std::ssize(sizes)) {
    for (const int64_t size : sizes) require(size > 0, "the block shape is ", sizes);
    for (int64_t i = 1; i <= count; ++i) axes.push_back(i);
    for (const int64_t axis : axes) to_batch.push_back(2 * axis);
    to_batch.push_back(0);
    for (const int64_t axis : axes) to_batch.push_back(2 * axis - 1);
    to_batch.push_back(2 * count + 1);
    to_space = to_batch;
    for (int64_t i = 0; i < std::ssize(to_batch); ++i) to_space[to_batch[i]] = i;
  }

  Sizes sizes;
  int64_t count;
  Sizes axes;
  Sizes to_batch;  // Permutations.
  Sizes to_space;
};

Value space_to_batch(const Draft& op) {
  const BatchBlocks blocks(op);
  const Value pads = pads_from_pairs(op, op.input(op.inputs.size() - 1));
  const Value x = op.add("Pad", {op.input(0), pads, Value(), op.ints(blocks.axes)});
  Values split{op.size_of(x, 0)};
  Values shape{op.add("Mul", {split[0], op.index(product(blocks.sizes))})};
  for (const int64_t axis : blocks.axes) {
    const Value block = op.ints({blocks.sizes[axis - 1]});
    shape.push_back(op.add("Div", {op.size_of(x, axis), block}));
    split.insert(split.end(), {shape.back(), block});
  }
  split.push_back(op.ints({-1}));
  shape.push_back(op.sizes_of(x, blocks.count + 1, far));
  return op.reshape(op.transpose(op.reshape(x, op.joined(split)), blocks.to_batch),
                    op.joined(shape));
}

Value batch_to_space(const Draft& op) {
  const BatchBlocks blocks(op);
  const Value x = op.input(0);
  const Value n = op.add("Div", {op.size_of(x, 0), op.index(product(blocks.sizes))});
  const Value sizes = op.sizes_of(x, 1, blocks.count + 1);
  const Value split = op.joined({op.ints(blocks.sizes), n, sizes, op.ints({-1})});
  const Value shape = op.joined(
      {n, op.add("Mul", {sizes, op.ints(blocks.sizes)}), op.sizes_of(x, blocks.count + 1, far)});
  const Value whole = op.reshape(op.transpose(op.reshape(x, split), blocks.to_space), shape);
  const Value crops = pads_from_pairs(op, op.input(op.inputs.size() - 1));
  return op.add("Pad", {whole, op.add("Neg", {crops}), Value(), op.ints(blocks.axes)});
}

// Graft's op takes a batch of images with many classes, and gives (image, class, box) rows.
Values non_max_suppression(const Draft& op) {
  const bool is_v5 = op.node.op.ends_with("V5");
  const Tensor sigma = is_v5 ? op.input(5).constant() : Tensor();
  require(!is_v5 || (sigma && first_element<double>(sigma) == 0),
          "Graft has no soft suppression; soft_nms_sigma must be the constant 0");
  const auto real = [&](size_t input) { return op.cast(op.input(input), DType::f32); };
  const Value most = op.wide(op.input(2));
  const Value rows =
      op.add("NonMaxSuppression",
             {op.unsqueeze(real(0), {0}), op.unsqueeze(real(1), {0, 1}), most,
              op.inputs.size() > 3 ? real(3) : op.builder.scalar(op.real("iou_threshold", 0.5F)),
              op.inputs.size() > 4 ? real(4) : Value()});
  const Value kept = op.cast(op.add("Gather", {rows, op.index(2)}, {{"axis", 1}}), DType::i32);
  if (!is_v5 && !op.node.op.ends_with("V4")) return {kept};

  Values values{kept};
  if (is_v5) values.push_back(op.add("Gather", {op.input(1), kept}));
  if (op.flag("pad_to_max_output_size")) {
    const Value pads = op.joined({op.ints({0}), op.add("Sub", {most, op.shape_of(kept)})});
    for (Value& value : values) value = op.add("Pad", {value, pads});
  }
  values.push_back(op.cast(op.add("Size", {kept}), DType::i32));
  return values;
}

}  // namespace

void add_network_ops(Translations& table) {
  table.insert({{"DepthwiseConv2dNative", depthwise_convolution},
                {"LRN", local_response_norm},
                {"CropAndResize", crop_and_resize}});
  translate(table, {"BiasAdd", "BiasAddV1"},
            [](const Draft& op) { return op.add("BiasAdd", op.inputs, {data_format(op)}); });
  translate(table, {"Conv2D", "Conv3D"}, convolution);
  translate(table, {"Conv2DBackpropInput", "Conv3DBackpropInputV2"}, transposed_convolution);
  translate(table, {"MaxPool", "MaxPoolV2", "MaxPool3D"}, pool("MaxPool"));
  translate(table, {"AvgPool", "AvgPool3D"}, pool("AveragePool"));
  translate(table, {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}, batch_norm);
  translate(table, {"ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic"}, resize);
  translate(table, {"DepthToSpace", "SpaceToDepth"}, move_blocks);
  translate(table, {"SpaceToBatch", "SpaceToBatchND"}, space_to_batch);
  translate(table, {"BatchToSpace", "BatchToSpaceND"}, batch_to_space);
  translate(table,
            {"NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3",
             "NonMaxSuppressionV4", "NonMaxSuppressionV5"},
            non_max_suppression);
}

}  // namespace graft::tensorflow
