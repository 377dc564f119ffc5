// ConvTranspose, an output row at a time: each input row that reaches it is multiplied by one row of
// taps, and the products are added where they land.
#include "filter.h"
#include "matrix.h"

namespace graft::simd {
namespace {

class TransposedConv {
 public:
  TransposedConv(const Group& group, const Filter& filter)
      : input_(group.operand(group.first().input(0))),
        window_(group.first()),
        kernel_(filter.kernel),
        nhwc_(is_nhwc(group.first())),
        epilogue_(group, group.nodes(), channel_axis_of(group.first()), bias_of_filter(group.first())),
        passes_(filter.major) {
    const int64_t width = kernel_.back();
    const int64_t columns = width * filter.minor;
    const int64_t size = PackedMatrix::size(filter.major, columns);
    memory_ = group.pool().allocate(filter.taps / width * size);
    std::vector<float> taps(filter.major * columns);
    for (int64_t y = 0; y < filter.taps / width; ++y) {
      for (int64_t i = 0; i < std::ssize(taps); ++i)
        taps[i] = filter.data[i / columns * filter.major_stride + i % filter.minor * filter.minor_stride +
                              (y * width + i % columns / filter.minor) * filter.tap_stride];
      rows_.emplace_back(filter.major, columns, memory_.get() + y * size).pack(taps.data(), columns, 1);
    }
  }

  void operator()(const Preparation& preparation) const {
    const Image from(input_.shape(preparation), nhwc_);
    const Image to(preparation.output().shape(), nhwc_);
    const Geometry geometry(from, to, window_.resolve_transposed(from.spatial, kernel_));
    epilogue_.check(preparation, to.channels);
    const int64_t products = round_up(from.width * rows_[0].columns(), line_floats);
    preparation.need_scratch(preparation.threads() * products * sizeof(float));
    preparation.run([this, geometry, products](const Call& call) {
      const Image& output = geometry.output;
      share(call, output.batch * output.height, output.batch * output.size() * passes_.depth(),
            [&](int64_t row, int64_t end, size_t worker) {
              for (; row < end; ++row) run_row(call, geometry, row, call.scratch<float>() + worker * products);
            });
    });
  }

 private:
  void run_row(const Call& call, const Geometry& geometry, int64_t row, float* products) const {
    const auto& [from, to, y, x] = geometry;
    const int64_t offset = row * to.row_size();
    float* output = call.output().data<float>() + offset;
    // Where the taps of neighbouring inputs tile the row exactly, the products are the row.
    const bool tiles = x.kernel == x.stride && x.dilation == 1 && x.pad_begin == 0 &&
                       x.output == x.input * x.stride;
    bool is_started = false;
    for (int64_t tap = 0; tap < y.kernel && from.width > 0; ++tap) {
      const int64_t place = row % to.height + y.pad_begin - tap * y.dilation;
      if (place < 0 || place % y.stride != 0 || place / y.stride >= y.input) continue;
      const float* line = input_.data(call) + row / to.height * from.size() + place / y.stride * from.row_size();
      Product{.left = {line, from.channels},
              .rows = from.width,
              .passes = passes_,
              .right = rows_[tap],
              .output = tiles ? output : products,
              .output_stride = rows_[tap].columns(),
              .accumulates = tiles && is_started}
          .run(call);
      if (!tiles && !is_started) std::fill_n(output, to.row_size(), 0.0F);
      if (!tiles) scatter(x, to.channels, products, output);
      is_started = true;
    }
    if (!is_started) std::fill_n(output, to.row_size(), 0.0F);
    finish_rows(output, to.width, to.channels, epilogue_.finish(call).at(offset, 0));
    epilogue_.run_chain(call, output, to.channels, offset, 0, to.width, to.channels);
  }

  static void scatter(const WindowAxis& x, int64_t channels, const float* products, float* output) {
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      const int64_t shift = tap * x.dilation - x.pad_begin;
      const int64_t first = shift < 0 ? divide_up(-shift, x.stride) : 0;
      const int64_t end = std::min(divide_up(x.output - shift, x.stride), x.input);
      if (first >= end) continue;
      float* sums = output + (first * x.stride + shift) * channels;
      apply_operation({Opcode::add}, {sums, x.stride * channels, 1},
                      {products + (first * x.kernel + tap) * channels, x.kernel * channels, 1}, sums,
                      x.stride * channels, end - first, channels);
    }
  }

  Operand input_;
  Window window_;
  Sizes kernel_;
  bool nhwc_;
  Epilogue epilogue_;
  Passes passes_;
  Floats memory_;
  std::vector<PackedMatrix> rows_;  // For each row of taps, [input] x [tap][output].
};

}  // namespace

const Family conv_transpose{
    [](Node node) { return has_constant_filter(node) && node.integer("group") == 1; },
    [](const Group& group) { return Kernel{TransposedConv(group, Filter(group.first()))}; },
    place_convolution, extends_convolution};

}  // namespace graft::simd
