// Quantising, dequantising, and the products of integers.
#include "common/quantization.h"

#include "common/block_formats.h"
#include "common/strided.h"
#include "common/wide_vectors.h"
#include "network/network.h"
#include "share.h"

namespace graft::generic::network {
namespace {

// Which scale and zero point belong to each element.
struct Granularity {
  explicit Granularity(Node node) : axis(node.integer("axis")), block(node.integer("block_size")) {}

  // Calls `visit(element, scale)` with their indices.
  template <class Visit>
  void for_each(const Operands& call, const Visit& visit) const {
    const Tensor x = call.input(0);
    const bool is_single = call.input(1).count() == 1;
    const AxisSplit split = is_single ? AxisSplit(Sizes{1, x.count()}, 0) : AxisSplit(x, axis);
    // A run has one scale, or one for each element.
    const bool has_blocks = block > 0 && !is_single;
    const bool is_last_axis = !has_blocks && !is_single && split.inner == 1;
    const int64_t length = is_last_axis ? split.size : split.inner;
    for (int64_t run = 0, element = 0, count = x.count(); element < count;
         ++run, element += length) {
      const int64_t i = is_last_axis ? 0 : run % split.size;
      const int64_t first =
          has_blocks ? (run / split.size * ((split.size - 1) / block + 1) + i / block) * length : i;
      if (has_blocks || is_last_axis) {
        for (int64_t j = 0; j < length; ++j) visit(element + j, first + j);
      } else {
        for (int64_t j = 0; j < length; ++j) visit(element + j, first);
      }
    }
  }

  int64_t axis, block;
};

template <class T>
std::vector<T> zero_points_of(const Operands& call) {
  return call.input(2) ? widened_elements<T>(call.input(2)) : std::vector<T>(call.input(1).count());
}

void round_to(DType precision, std::vector<double>& items) {
  std::vector<std::byte> narrow(items.size() * size_of(precision));
  Converter(DType::f64, precision)(items.data(), 1, narrow.data(), std::ssize(items));
  Converter(precision, DType::f64)(narrow.data(), 1, items.data(), std::ssize(items));
}

Kernel compile_quantize(Node node) {
  return Kernel::of([granularity = Granularity(node), stated = node.integer("precision"),
                     rounding = Rounding{node.flag("saturate")}](const Call& call) {
    DType precision = stated ? dtype_from_number(stated) : call.input(1).dtype();
    if (!is_float(precision) || size_of(precision) == 1) precision = DType::f32;
    auto x = widened_elements<double>(call.input(0));
    auto scales = widened_elements<double>(call.input(1));
    round_to(precision, x);
    round_to(precision, scales);
    granularity.for_each(call, [&](int64_t i, int64_t s) { x[i] /= scales[s]; });
    round_to(precision, x);

    const Tensor y = call.output();
    const auto zeros = zero_points_of<double>(call);
    if (is_float(y.dtype())) {
      // Adding nothing would lose the sign of a zero.
      granularity.for_each(call, [&](int64_t i, int64_t s) {
        if (zeros[s] != 0) x[i] += zeros[s];
      });
    } else {
      const Levels levels(y.dtype());
      granularity.for_each(call,
                           [&](int64_t i, int64_t s) { x[i] = levels.nearest(x[i], zeros[s]); });
    }
    Converter(DType::f64, y.dtype(), rounding)(x.data(), 1, y.data(), y.count());
  });
}

Kernel compile_dequantize(Node node) {
  return Kernel::of([granularity = Granularity(node)](const Call& call) {
    const Tensor x = call.input(0);
    const Tensor y = call.output();
    std::vector<float> wide(y.dtype() == DType::f32 ? 0 : y.count());
    float* values = wide.empty() ? y.data<float>() : wide.data();
    Converter(x.dtype(), DType::f32)(x.data(), 1, values, x.count());
    const auto scales = widened_elements<float>(call.input(1));
    const auto zeros = zero_points_of<float>(call);
    in_wide_vectors([&] {
      granularity.for_each(
          call, [values, zero = zeros.data(), scale = scales.data()](int64_t i, int64_t s) {
            values[i] = (values[i] - zero[s]) * scale[s];
          });
    });
    if (!wide.empty()) Converter(DType::f32, y.dtype())(values, 1, y.data(), y.count());
  });
}

void quantize_dynamically(const Call& call) {
  const auto x = call.input(0).span<float>();
  float least = 0, most = 0;
  for (const float value : x) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  const auto [scale, zero_point] = DynamicRange(least, most);
  const Levels levels(DType::u8);
  auto* y = call.output().data<uint8_t>();
  for (const float value : x)
    *y++ = static_cast<uint8_t>(levels.nearest(value / scale, zero_point));
  *call.output(1).data<float>() = scale;
  *call.output(2).data<uint8_t>() = zero_point;
}

// A factor less its zero point. A list of zero points is followed by `trailing` axes of the factor.
std::vector<int64_t> centered(Tensor factor, Tensor zero_point, size_t trailing) {
  auto items = widened_elements<int64_t>(factor);
  const auto zeros = widened_elements<int64_t>(zero_point);
  Sizes shape = zeros.size() == 1 ? Sizes() : zero_point.shape();
  if (shape.size() == 1) shape.append(Sizes::filled(trailing, 1));
  const StridedWalk<2> walk(factor.shape(),
                            {strides_of(factor.shape()), broadcast_strides(shape, factor.rank())});
  walk.for_each_row([&](const auto& offsets) {
    for (int64_t i = 0; i < walk.row_length(); ++i)
      items[offsets[0] + i] -= zeros[offsets[1] + i * walk.step(1)];
  });
  return items;
}

template <class Product>
void multiply_centered(const Call& call, size_t after_left, size_t after_right,
                       const Product& product) {
  const auto left = centered(call.input(0), call.input(2), after_left);
  const auto right = centered(call.input(1), call.input(3), after_right);
  std::vector<int64_t> sums(call.output().count());
  const GraftTensor a = describe_tensor(DType::u64, call.input(0).shape(), left.data());
  const GraftTensor b = describe_tensor(DType::u64, call.input(1).shape(), right.data());
  const GraftTensor y = describe_tensor(DType::u64, call.output().shape(), sums.data());
  const std::array operands{&a, &b, &y};
  const GraftCall raw{sizeof(GraftCall), operands.data(), 2, &operands[2], 1, {}, 1};
  product(Operands(&raw));
  Converter(DType::i64, DType::i32)(sums.data(), 1, call.output().data(), std::ssize(sums));
}

Kernel compile_integer_matmul(Node /*node*/) {
  return Kernel::of([](const Call& call) { multiply_centered(call, 1, 0, multiply_integers); });
}

Kernel compile_integer_convolution(Node node) {
  return Kernel::of([window = Window(node), groups = node.integer("group")](const Call& call) {
    multiply_centered(call, 0, call.input(1).rank() - 1,
                      [&](const Operands& wide) { convolve_integers(window, groups, wide); });
  });
}

Kernel compile_unpack_bits(Node node) {
  return Kernel::of([bits = node.integer("bits")](const Call& call) {
    const int mask = (1 << bits) - 1;
    auto* y = call.output().data<uint8_t>();
    for (const uint8_t packed : call.input(0).span<uint8_t>())
      for (int64_t shift = 0; shift < 8; shift += bits) *y++ = packed >> shift & mask;
  });
}

Kernel compile_dequantize_packed(Node node) {
  return Kernel::of([format = block_format(node.text("format"))](const Call& call) {
    const Tensor y = call.output();
    const Converter convert(DType::f32, y.dtype());
    const size_t decoded_bytes = format.elements * size_of(y.dtype());
    share(call, y.count() / format.elements, y.count(), [&](int64_t begin, int64_t end) {
      std::array<float, BlockFormat::most_elements> elements;
      for (int64_t block = begin; block < end; ++block) {
        format.decode(call.input(0).data<uint8_t>() + block * format.bytes, elements.data());
        convert(elements.data(), 1, y.data() + block * decoded_bytes, format.elements);
      }
    });
  });
}

}  // namespace

void add_quantization(KernelTable& table) {
  table["QuantizeLinear"] = {compile_quantize};
  table["DequantizeLinear"] = {compile_dequantize};
  table["DequantizePacked"] = {compile_dequantize_packed};
  table["DynamicQuantizeLinear"] = {[](Node) { return Kernel::of(quantize_dynamically); }};
  table["MatMulInteger"] = {compile_integer_matmul};
  table["ConvInteger"] = {compile_integer_convolution};
  table["graft.UnpackBits"] = {compile_unpack_bits};
}

}  // namespace graft::generic::network
