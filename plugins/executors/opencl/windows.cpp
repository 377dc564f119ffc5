// Convolutions and pools of one or two spatial axes, with the channels second or last.
#include "chain.h"
#include "common/axis_order.h"
#include "common/window.h"

namespace graft::opencl {
namespace {

// How an image or a filter lies: the steps of its axes, in ONNX's order.
struct Steps {
  Steps(const Sizes& shape, const Sizes& axes) {
    narrow(product(shape));
    const Sizes strides = permute(strides_of(shape), axes);
    item = strides[0];
    channel = strides[1];
    pixel = strides.back();
  }

  int64_t item, channel, pixel;
};

// What every kernel here is told. An image of one spatial axis is one row.
class Geometry {
 public:
  static Routine& build(const Device& device, const std::string& parameters,
                        const std::string& body) {
    std::string all = "int count";
    for (const char* axis : {"rows", "columns"})
      for (const char* field : {"in", "out", "taps", "stride", "dilation", "before", "after"})
        all += cat(", int ", axis, '_', field);
    return device.build(cat(all, ", ", parameters), cat(R"(
#define SOURCE(axis, place, tap) ((place) * axis##_stride + (tap) * axis##_dilation - axis##_before)
#define INSIDE(row, column) (row >= 0 && row < rows_in && column >= 0 && column < columns_in)
#define EACH_TAP for (int i = 0; i < rows_taps; ++i) for (int j = 0; j < columns_taps; ++j)
if (item >= count) return;
const int pixels = rows_out * columns_out, taps = rows_taps * columns_taps;
)",
                                                        body));
  }

  explicit Geometry(WindowAxes axes) : axes_(std::move(axes)) {
    if (axes_.size() == 1) axes_.insert(axes_.begin(), WindowAxis());
    for (const WindowAxis& axis : axes_)
      narrow(std::max(axis.input, axis.output) * int64_t{narrow(axis.stride)} +
             axis.kernel * int64_t{narrow(axis.dilation)} + std::abs(axis.pad_begin) +
             std::abs(axis.pad_end));
  }

  int64_t inputs() const { return axes_[0].input * axes_[1].input; }
  int64_t outputs() const { return axes_[0].output * axes_[1].output; }
  int64_t taps() const { return axes_[0].kernel * axes_[1].kernel; }
  bool is_pointwise() const {
    return std::ranges::all_of(axes_, [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
             axis.input == axis.output;
    });
  }

  void launch(Device& device, Routine& routine, int64_t count,
              std::initializer_list<Argument> more) const {
    std::vector<Argument> arguments{count};
    for (const WindowAxis& axis : axes_)
      arguments.insert(arguments.end(), {axis.input, axis.output, axis.kernel, axis.stride,
                                         axis.dilation, axis.pad_begin, axis.pad_end});
    arguments.insert(arguments.end(), more);
    device.launch(routine, count, arguments);
  }

 private:
  WindowAxes axes_;
};

// For a kernel whose work-item is one element of the output, in either order of axes.
constexpr const char* output_element = R"(
const int image = item / pixels / channels;
const int channel = item / (channels_last ? 1 : pixels) % channels;
const int pixel = item / (channels_last ? channels : 1) % pixels;
const int row = pixel / columns_out, column = pixel % columns_out;
)";
constexpr const char* element_parameters =
    "int channels, int channels_last, float* y, const float* x, int x_item, int x_channel, int "
    "x_pixel";

// One image's windows as a matrix [channel and tap, output pixel], in the filter's order of rows.
constexpr const char* unfold_body = R"(
const int pixel = item % pixels, line = item / pixels;
const int channel = line / (taps_first ? 1 : taps) % members + line / (taps * members) * members;
const int tap = line / (taps_first ? members : 1) % taps;
const int r = SOURCE(rows, pixel / columns_out, tap / columns_taps);
const int c = SOURCE(columns, pixel % columns_out, tap % columns_taps);
y[item] = INSIDE(r, c) ? x[channel * x_channel + (r * columns_in + c) * x_pixel] : 0;
)";

// Padding is multiplied too, so that an infinite weight gives NaN there as it does elsewhere.
constexpr const char* depthwise_body = R"(
x += image * x_item + channel / multiplier * x_channel;
float sum = 0;
EACH_TAP {
  const int r = SOURCE(rows, row, i), c = SOURCE(columns, column, j);
  sum += (INSIDE(r, c) ? x[(r * columns_in + c) * x_pixel] : 0) *
         w[channel * w_item + (i * columns_taps + j) * w_pixel];
}
y[item] = sum;
)";

// Each output collects from a matrix [channel and tap, input pixel] the products that land on it.
constexpr const char* fold_body = R"(
float sum = 0;
EACH_TAP {
  const int down = row + rows_before - i * rows_dilation;
  const int across = column + columns_before - j * columns_dilation;
  const int r = down / rows_stride, c = across / columns_stride;
  if (down % rows_stride == 0 && across % columns_stride == 0 && INSIDE(r, c))
    sum += x[((channel * taps + i * columns_taps + j) * rows_in + r) * columns_in + c];
}
y[item] = sum;
)";

// As in `generic`, a NaN is the largest only where it comes first.
constexpr const char* pool_body = R"(
x += image * x_item + channel * x_channel;
float sum = 0, largest = -INFINITY;
int inside = 0, padded = 0;
EACH_TAP {
  const int r = SOURCE(rows, row, i), c = SOURCE(columns, column, j);
  padded += r < rows_in + rows_after && c < columns_in + columns_after;
  if (!INSIDE(r, c)) continue;
  const float element = x[(r * columns_in + c) * x_pixel];
  sum += element;
  if (inside++ == 0 || element > largest) largest = element;
}
y[item] = is_max ? largest : sum / (counts_padding ? padded : inside);
)";

// A convolution of either kind, for one set of shapes.
struct Layer {
  Geometry geometry;
  Steps x, w, y;
  int64_t images, inputs, outputs;  // The last two are channels.
};

class Convolution {
 public:
  explicit Convolution(const Group& group)
      : device_(group.device),
        order_(group.first()),
        window_(group.first()),
        groups_(group.first().integer("group")),
        x_(group.input(0)),
        w_(group.input(1)),
        chain_(group, {group.input(2),
                       order_.channels_last() ? 0 : group.first().output().type().rank() - 2}),
        method_(method_for(group.first())),
        routine_(build()) {}

  void operator()(const Preparation& op) const {
    const Layer layer = layer_of(op);
    const Geometry& geometry = layer.geometry;
    Sizes scratch{0};
    if (method_ == Method::unfold && !geometry.is_pointwise())
      scratch = {layer.inputs, geometry.taps(), geometry.outputs()};
    if (method_ == Method::fold) scratch = {layer.outputs, geometry.taps(), geometry.inputs()};
    op.need_scratch(narrow(product(scratch)) * sizeof(float));
    op.run([this, layer, finish = chain_.prepare(op)](const Call& call) {
      if (layer.x.item == 0 || layer.geometry.taps() == 0) {
        device_.clear(call.output().data(), call.output().byte_size());
      } else if (method_ == Method::depthwise) {
        run_depthwise(call, layer);
      } else {
        for (int64_t image = 0; image < layer.images; ++image)
          method_ == Method::fold ? run_transposed(call, layer, image)
                                  : run_unfolded(call, layer, image);
      }
      finish(call);
    });
  }

 private:
  enum class Method : uint8_t { unfold, depthwise, fold };

  Method method_for(Node node) const {
    if (node.is("ConvTranspose")) return Method::fold;
    const Type filter = node.input(1).type();
    const bool reads_one_channel = filter.dim(order_.filter_axes(filter.rank())[1]).is(1);
    return groups_ > 1 && reads_one_channel ? Method::depthwise : Method::unfold;
  }

  Routine& build() const {
    if (method_ == Method::unfold)
      return Geometry::build(
          device_,
          "int members, int taps_first, float* y, const float* x, int x_channel, int x_pixel",
          unfold_body);
    if (method_ == Method::fold)
      return Geometry::build(device_, "int channels, int channels_last, float* y, const float* x",
                             cat(output_element, fold_body));
    return Geometry::build(
        device_,
        cat(element_parameters, ", int multiplier, const float* w, int w_item, int w_pixel"),
        cat(output_element, depthwise_body));
  }

  Layer layer_of(const Preparation& op) const {
    const Sizes image_axes = order_.image_axes(op.output().rank());
    const Sizes filter_axes = order_.filter_axes(op.output().rank());
    const Sizes x = permute(x_.shape(op), image_axes);
    const Sizes taps = permute(w_.shape(op), filter_axes).slice(2);
    return {Geometry(method_ == Method::fold ? window_.resolve_transposed(x.slice(2), taps)
                                             : window_.resolve(x.slice(2), taps)),
            {x_.shape(op), image_axes},
            {w_.shape(op), filter_axes},
            {op.output().shape(), image_axes},
            x[0],
            x[1],
            op.output().dim(order_.channel_axis())};
  }

  void run_depthwise(const Call& call, const Layer& layer) const {
    layer.geometry.launch(device_, routine_, call.output().count(),
                          {layer.outputs, int64_t{order_.channels_last()}, call.output().data(),
                           x_.data(call), layer.x.item, layer.x.channel, layer.x.pixel,
                           layer.outputs / groups_, w_.data(call), layer.w.item, layer.w.pixel});
  }

  void run_unfolded(const Call& call, const Layer& layer, int64_t image) const {
    const int64_t pixels = layer.geometry.outputs();
    const int64_t members = layer.inputs / groups_;
    const int64_t depth = members * layer.geometry.taps();
    const int64_t filters = layer.outputs / groups_;
    Matrix windows{x_.data<float>(call) + image * layer.x.item, layer.x.channel, layer.x.pixel};
    if (!layer.geometry.is_pointwise()) {
      layer.geometry.launch(device_, routine_, groups_ * depth * pixels,
                            {members, int64_t{order_.taps_first()}, call.scratch(), windows.data,
                             layer.x.channel, layer.x.pixel});
      windows = {call.scratch<float>(), pixels, 1};
    }
    const float* y = call.output().data<float>() + image * layer.y.item;
    for (int64_t group = 0; group < groups_; ++group)
      device_.multiply(
          filters, pixels, depth, 1,
          {w_.data<float>(call) + group * filters * layer.w.item, layer.w.item,
           order_.taps_first() ? layer.outputs : 1},
          {windows.data + group * depth * windows.row_step, windows.row_step, windows.column_step},
          {y + group * filters * layer.y.channel, layer.y.channel, layer.y.pixel});
  }

  void run_transposed(const Call& call, const Layer& layer, int64_t image) const {
    const int64_t pixels = layer.geometry.inputs();
    const int64_t members = layer.inputs / groups_;
    const int64_t lines = layer.w.item;
    const float* x = x_.data<float>(call) + image * layer.x.item;
    for (int64_t group = 0; group < groups_; ++group)
      device_.multiply(lines, pixels, members, 1,
                       {w_.data<float>(call) + group * members * lines, 1, lines},
                       {x + group * members * layer.x.channel, layer.x.channel, layer.x.pixel},
                       {call.scratch<float>() + group * lines * pixels, pixels, 1});
    layer.geometry.launch(device_, routine_, layer.y.item,
                          {layer.outputs, int64_t{order_.channels_last()},
                           call.output().data<float>() + image * layer.y.item, call.scratch()});
  }

  Device& device_;
  AxisOrder order_;
  Window window_;
  int64_t groups_;
  Operand x_, w_;
  Chain chain_;
  Method method_;
  Routine& routine_;
};

Kernel compile_convolution(const Group& group) { return {Convolution(group)}; }

Kernel compile_pool(const Group& group) {
  const Node node = group.first();
  Routine& routine =
      Geometry::build(group.device, cat(element_parameters, ", int is_max, int counts_padding"),
                      cat(output_element, pool_body));
  const int64_t is_max = node.is("MaxPool") ? 1 : 0;
  const int64_t counts_padding = AttributeSource(node).is_set("count_include_pad") ? 1 : 0;
  return {[=, &routine, &device = group.device, x = group.input(0), order = AxisOrder(node),
           window = Window(node)](const Preparation& op) {
    const Sizes axes = order.image_axes(op.output().rank());
    const Sizes shape = permute(x.shape(op), axes);
    const Geometry geometry(window.resolve(shape.slice(2), window.kernel_shape()));
    op.run([=, &routine, &device, &x, steps = Steps(x.shape(op), axes)](const Call& call) {
      geometry.launch(device, routine, call.output().count(),
                      {shape[1], int64_t{order.channels_last()}, call.output().data(), x.data(call),
                       steps.item, steps.channel, steps.pixel, is_max, counts_padding});
    });
  }};
}

bool takes_images(Node node) {
  const size_t rank = node.output().type().rank();
  return is_all_float(node) && (rank == 3 || rank == 4);
}

}  // namespace

void add_windows(Methods& methods) {
  methods["Conv"] = {takes_images, compile_convolution, true};
  methods["ConvTranspose"] = {
      [](Node node) { return takes_images(node) && !AxisOrder(node).taps_first(); },
      compile_convolution, true};
  methods["MaxPool"] = methods["AveragePool"] = {takes_images, compile_pool};
}

}  // namespace graft::opencl
