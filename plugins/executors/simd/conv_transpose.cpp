// ConvTranspose, an output row at a time: each input row that reaches it is multiplied by one row
// of taps, and the products are added where they land. A depthwise one scales whole pixels.
#include "filter.h"
#include "matrix.h"

namespace graft::simd {
namespace {

constexpr int64_t piece_inputs = 192;  // Few enough for their products to stay in cache.

// Part of an output row, with the inputs that reach it, as an axis of its own.
struct Piece {
  Piece(const WindowAxis& whole, int64_t index)
      : x(whole), first_output(index * piece_inputs * x.stride) {
    x.output = std::min(piece_inputs * x.stride, whole.output - first_output);
    const int64_t start = first_output + x.pad_begin;
    const int64_t end = std::clamp<int64_t>(divide_up(start + x.output, x.stride), 0, whole.input);
    first_input =
        std::clamp<int64_t>(divide_up(start - (x.kernel - 1) * x.dilation, x.stride), 0, end);
    x.input = end - first_input;
    x.pad_begin = start - first_input * x.stride;
  }

  WindowAxis x;
  int64_t first_output, first_input;
};

// A vector that is loaded across one just stored must wait for it, so narrow rows go by elements.
void add_rows(const Rows& terms, float* sums, int64_t stride, int64_t rows, int64_t columns) {
  if (columns > 4)
    return apply_operation({Opcode::add}, {sums, stride, 1}, terms, sums, stride, rows, columns);
  for (int64_t column = 0; column < columns; ++column)
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row)
      sums[row * stride + column] += terms.data[row * terms.stride + column];
}

class TransposedConv {
 public:
  TransposedConv(const Group& group, const Filter& filter)
      : input_(group.operand(group.first().input(0))),
        window_(group.first()),
        kernel_(filter.kernel),
        nhwc_(is_nhwc(group.first())),
        epilogue_(group, group.nodes(), channel_axis_of(group.first()),
                  bias_of_filter(group.first())),
        groups_(filter.groups),
        is_depthwise_(groups_ > 1 && filter.major == groups_ && filter.minor == 1),
        passes_(filter.major / groups_) {
    is_depthwise_ ? pack_by_tap(filter, group.pool()) : pack_by_row(filter, group.pool());
  }

  void operator()(const Preparation& preparation) const {
    const Image from(input_.shape(preparation), nhwc_);
    const Image to(preparation.output().shape(), nhwc_);
    const Geometry geometry(from, to, window_.resolve_transposed(from.spatial, kernel_));
    epilogue_.check(preparation, preparation.output().count(), to.channels);
    const WindowAxis& x = geometry.x;
    const int64_t pieces = divide_up(x.output, piece_inputs * x.stride);
    const int64_t most_inputs = std::min(x.input, piece_inputs + x.kernel * x.dilation);
    const int64_t products = round_up(most_inputs * x.kernel * to.channels / groups_, line_floats);
    preparation.need_scratch(preparation.threads() * products * sizeof(float));
    preparation.run([this, geometry, products, pieces](const Call& call) {
      const Image& output = geometry.output;
      share(call, output.batch * output.height * pieces,
            output.batch * output.size() * (passes_.depth() + element_cost),
            [&](int64_t piece, int64_t end, size_t worker) {
              for (; piece < end; ++piece)
                run_piece(call, geometry, piece / pieces, Piece(geometry.x, piece % pieces),
                          call.scratch<float>() + worker * products);
            });
    });
  }

 private:
  void pack_by_tap(const Filter& filter, WeightPool& pool) {
    memory_ = pool.allocate(filter.taps * groups_);
    for (int64_t i = 0; i < filter.taps * groups_; ++i)
      memory_.get()[i] = filter.at(i % groups_, 0, i / groups_);
  }

  void pack_by_row(const Filter& filter, WeightPool& pool) {
    const int64_t width = kernel_.back();
    const int64_t inputs = passes_.depth();
    const int64_t columns = width * filter.minor;
    const int64_t size = PackedMatrix::size(inputs, columns);
    const int64_t count = filter.taps / width * groups_;
    memory_ = pool.allocate(count * size);
    row_bias_ = pool.allocate(columns + line_floats);
    for (int64_t i = 0; epilogue_.bias() && i < columns; ++i)
      row_bias_.get()[i] = epilogue_.bias()[i % filter.minor];
    std::vector<float> taps(inputs * columns);
    for (int64_t n = 0; n < count; ++n) {
      for (int64_t i = 0; i < std::ssize(taps); ++i)
        taps[i] = filter.at(n % groups_ * inputs + i / columns, i % filter.minor,
                            n / groups_ * width + i % columns / filter.minor);
      rows_.emplace_back(inputs, columns, memory_.get() + n * size).pack(taps.data(), columns, 1);
      rows_.back().balance(pool);
    }
  }

  void run_piece(const Call& call, const Geometry& geometry, int64_t row, const Piece& piece,
                 float* products) const {
    const auto& [from, to, y, whole_row] = geometry;
    const WindowAxis& x = piece.x;
    const int64_t offset = row * to.row_size() + piece.first_output * to.channels;
    float* output = call.output().data<float>() + offset;
    // Where the taps of neighbouring inputs tile the row exactly, the products are the row.
    const bool tiles = groups_ == 1 && x.kernel == x.stride && x.dilation == 1 &&
                       x.pad_begin == 0 && x.output == x.input * x.stride;
    const Finish finish = epilogue_.finish(call).at(offset, 0);
    // If no other tap reaches the row either, the product also finishes it.
    const bool is_final = tiles && y.kernel <= y.stride && y.dilation == 1;
    Finish row_finish = finish;
    row_finish.bias = row_bias_.get();
    bool is_started = false;
    for (int64_t tap = 0; tap < y.kernel && x.input > 0; ++tap) {
      const int64_t place = row % to.height + y.pad_begin - tap * y.dilation;
      if (place < 0 || place % y.stride != 0 || place / y.stride >= y.input) continue;
      const float* line = input_.data(call) + row / to.height * from.size() +
                          place / y.stride * from.row_size() + piece.first_input * from.channels;
      if (tiles) {
        Product whole = product_for(x, line, tap, 0, output);
        if (is_final) whole.finish = row_finish;
        whole.accumulates = is_started;
        whole.run(call);
      } else {
        if (!is_started) std::fill_n(output, x.output * to.channels, 0.0F);
        add_taps(call, x, to.channels, line, tap, products, output);
      }
      is_started = true;
    }
    if (!is_started) std::fill_n(output, x.output * to.channels, 0.0F);
    if (!is_started || !is_final) finish_rows(output, x.output, to.channels, finish);
    epilogue_.run_chain(call, output, to.channels, offset, 0, x.output, to.channels);
  }

  Product product_for(const WindowAxis& x, const float* line, int64_t tap_row, int64_t group,
                      float* output) const {
    const PackedMatrix& taps = rows_[tap_row * groups_ + group];
    return {{line + group * passes_.depth(), groups_ * passes_.depth()},
            x.input,
            passes_,
            taps,
            output,
            taps.columns()};
  }

  void add_taps(const Call& call, const WindowAxis& x, int64_t channels, const float* line,
                int64_t tap_row, float* products, float* output) const {
    const int64_t stride = x.stride * channels;
    // Calls `add(tap, first, count, sums)` with the inputs whose tap lands within the row.
    const auto for_each_tap = [&](const auto& add) {
      for (int64_t tap = 0; tap < x.kernel; ++tap) {
        const int64_t shift = tap * x.dilation - x.pad_begin;
        const int64_t first = shift < 0 ? divide_up(-shift, x.stride) : 0;
        const int64_t end = std::min(divide_up(x.output - shift, x.stride), x.input);
        if (first < end) add(tap, first, end - first, output + first * stride + shift * channels);
      }
    };
    if (is_depthwise_)
      return for_each_tap([&](int64_t tap, int64_t first, int64_t count, float* sums) {
        multiply_add_rows(line + first * channels,
                          memory_.get() + (tap_row * x.kernel + tap) * channels, {sums, stride, 1},
                          sums, stride, count, channels);
      });
    const int64_t outputs = channels / groups_;
    for (int64_t group = 0; group < groups_; ++group) {
      product_for(x, line, tap_row, group, products).run(call);
      for_each_tap([&](int64_t tap, int64_t first, int64_t count, float* sums) {
        sums += group * outputs;
        add_rows({products + (first * x.kernel + tap) * outputs, x.kernel * outputs, 1}, sums,
                 stride, count, outputs);
      });
    }
  }

  Operand input_;
  Window window_;
  Sizes kernel_;
  bool nhwc_;
  Epilogue epilogue_;
  int64_t groups_;
  bool is_depthwise_;
  Passes passes_;
  Floats memory_;                   // If it is depthwise, [tap][channel].
  Floats row_bias_;                 // Once for each tap of a row.
  std::vector<PackedMatrix> rows_;  // For each row of taps and group, [input] x [tap][output].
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
    has_constant_filter,
    [](const Group& group) { return Kernel{TransposedConv(group, Filter(group.first()))}; },
    choose_layouts, extends};

}  // namespace graft::simd
