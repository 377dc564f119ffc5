// ConvTranspose, an output row at a time: each input row that reaches it is multiplied by one row
// of taps, and the products are added where they land.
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
        epilogue_(group, group.nodes(), channel_axis_of(group.first()),
                  bias_of_filter(group.first())),
        passes_(filter.major) {
    const int64_t width = kernel_.back();
    const int64_t columns = width * filter.minor;
    const int64_t size = PackedMatrix::size(filter.major, columns);
    memory_ = group.pool().allocate(filter.taps / width * size);
    row_bias_ = group.pool().allocate(columns + line_floats);
    for (int64_t i = 0; epilogue_.bias() && i < columns; ++i)
      row_bias_.get()[i] = epilogue_.bias()[i % filter.minor];
    std::vector<float> taps(filter.major * columns);
    for (int64_t y = 0; y < filter.taps / width; ++y) {
      for (int64_t i = 0; i < std::ssize(taps); ++i)
        taps[i] = filter.at(i / columns, i % filter.minor, y * width + i % columns / filter.minor);
      rows_.emplace_back(filter.major, columns, memory_.get() + y * size)
          .pack(taps.data(), columns, 1);
    }
  }

  void operator()(const Preparation& preparation) const {
    const Image from(input_.shape(preparation), nhwc_);
    const Image to(preparation.output().shape(), nhwc_);
    const Geometry geometry(from, to, window_.resolve_transposed(from.spatial, kernel_));
    epilogue_.check(preparation, preparation.output().count(), to.channels);
    const int64_t products = round_up(from.width * rows_[0].columns(), line_floats);
    preparation.need_scratch(preparation.threads() * products * sizeof(float));
    preparation.run([this, geometry, products](const Call& call) {
      const Image& output = geometry.output;
      share(call, output.batch * output.height, output.batch * output.size() * passes_.depth(),
            [&](int64_t row, int64_t end, size_t worker) {
              for (; row < end; ++row)
                run_row(call, geometry, row, call.scratch<float>() + worker * products);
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
    const Finish finish = epilogue_.finish(call).at(offset, 0);
    // If no other tap reaches the row either, the product also finishes it.
    const bool is_final = tiles && y.kernel <= y.stride && y.dilation == 1;
    Finish row_finish = finish;
    row_finish.bias = row_bias_.get();
    bool is_started = false;
    for (int64_t tap = 0; tap < y.kernel && from.width > 0; ++tap) {
      const int64_t place = row % to.height + y.pad_begin - tap * y.dilation;
      if (place < 0 || place % y.stride != 0 || place / y.stride >= y.input) continue;
      const float* line =
          input_.data(call) + row / to.height * from.size() + place / y.stride * from.row_size();
      Product{.left = {line, from.channels},
              .rows = from.width,
              .passes = passes_,
              .right = rows_[tap],
              .output = tiles ? output : products,
              .output_stride = rows_[tap].columns(),
              .finish = is_final ? row_finish : Finish(),
              .accumulates = tiles && is_started}
          .run(call);
      if (!tiles && !is_started) std::fill_n(output, to.row_size(), 0.0F);
      if (!tiles) scatter(x, to.channels, products, output);
      is_started = true;
    }
    if (!is_started) std::fill_n(output, to.row_size(), 0.0F);
    if (!is_started || !is_final) finish_rows(output, to.width, to.channels, finish);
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
                      {products + (first * x.kernel + tap) * channels, x.kernel * channels, 1},
                      sums, x.stride * channels, end - first, channels);
    }
  }

  Operand input_;
  Window window_;
  Sizes kernel_;
  bool nhwc_;
  Epilogue epilogue_;
  Passes passes_;
  Floats memory_;
  Floats row_bias_;                 // Once for each tap of a row.
  std::vector<PackedMatrix> rows_;  // For each row of taps, [input] x [tap][output].
};

bool extends(const std::vector<Node>& group, Node next) {
  return Epilogue::accepts(group[0], group.size(), next, channel_axis_of(group[0]));
}

void choose_layouts(const Group& group, NodeLayouts& layouts) {
  place_images(group, layouts);
  Epilogue::choose_layouts(group, group.nodes(), channel_axis_of(group.first()), layouts.outputs[0],
                           layouts);
}

}  // namespace

const Family conv_transpose{
    [](Node node) { return has_constant_filter(node) && node.integer("group") == 1; },
    [](const Group& group) { return Kernel{TransposedConv(group, Filter(group.first()))}; },
    choose_layouts, extends};

}  // namespace graft::simd
