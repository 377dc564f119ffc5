#include "conv_lines.h"

#include <atomic>

#include "toom_cook.h"

namespace graft::simd {
namespace {

using toom_cook::tile;

// How a geometry is cut into tiles.
struct Tiling {
  explicit Tiling(const Geometry& geometry)
      : y(geometry.y), x(geometry.x), outputs(geometry.output.channels) {
    // A column of taps is a row of them on the flattened image.
    if (x.kernel == 1 && x.stride == 1 && y.stride == 1 && x.pad_begin == 0 && x.pad_end == 0) {
      const int64_t width = x.input;
      x = {y.input * width, y.output * width, y.kernel, 1, y.dilation * width, y.pad_begin * width};
      y = {};
    }
    channels = geometry.input.channels;
    inputs = channels * x.stride;
    const int64_t taps = divide_up(x.kernel, x.stride);
    points = taps <= 3 ? 6 : 7 * divide_up(taps, tile) < 8 * divide_up(taps - 1, tile) ? 7 : 8;
    pieces = divide_up(points == 8 ? taps - 1 : taps, tile);
    groups = divide_up(x.output, tile * x.dilation);
  }

  int64_t depth() const { return y.kernel * pieces * inputs; }

  // The costs are in multiply-adds. With few tiles, reading the larger weights would take longer.
  bool pays(int64_t batch) const {
    const int64_t tiles = groups * x.dilation;
    const int64_t transforms = 10 * round_up(inputs, line_floats) * y.stride + 12 * outputs;
    return (x.stride == 1 || x.dilation == 1) && batch * y.output * tiles >= 16 &&
           static_cast<double>(tiles * points * (depth() * outputs + transforms)) <
               0.85 * static_cast<double>(x.output * x.kernel * y.kernel * channels * outputs);
  }

  WindowAxis y, x;
  int64_t channels, inputs, outputs;  // The inputs of a tile's point are `x.stride` pixels.
  int64_t points, pieces;
  int64_t groups;  // In a line.
};

// `direct` is [line][tap][channel] x [output].
void transform_weights(const PackedMatrix& direct, const Tiling& tiling, int64_t point,
                       const PackedMatrix& matrix) {
  const Balance* balance = direct.balance();
  std::array<int64_t, toom_cook::most_points> sources;
  std::array<float, toom_cook::most_points> factors;
  std::array<const float*, toom_cook::most_points> rows;
  for (int64_t k = 0; k < tiling.depth(); ++k) {
    const int64_t piece = k / tiling.inputs % tiling.pieces;
    const int64_t line = k / tiling.inputs / tiling.pieces;
    const int64_t line_depth = tiling.x.kernel * tiling.channels;
    int64_t count = 0;
    for (int64_t tap = 0; tap <= tiling.points - tile; ++tap) {
      const int64_t within = (piece * tile + tap) * tiling.inputs + k % tiling.inputs;
      if (within >= line_depth || (tap == tile && piece + 1 < tiling.pieces)) break;
      sources[count] = line * line_depth + within;
      factors[count] = static_cast<float>(toom_cook::weight_factor(tiling.points, point, tap)) *
                       (balance ? balance->row_factors()[sources[count]] : 1);
      ++count;
    }
    for (const Panel& panel : direct.panels()) {
      for (int64_t i = 0; i < count; ++i) rows[i] = panel.data + sources[i] * panel.width;
      mix_rows(rows.data(), factors.data(), count, panel.width,
               matrix.data() + panel.column * matrix.depth() + k * panel.width);
    }
  }
  if (!balance) return;
  for (const Panel& panel : matrix.panels())
    apply_operation({Opcode::multiply}, {panel.data, panel.width, 1},
                    {balance->column_factors() + panel.column, 0, 1},
                    matrix.data() + panel.column * matrix.depth(), panel.width, matrix.depth(),
                    panel.width);
}

class LinePlan : public ConvPlan {
 public:
  LinePlan(std::unique_ptr<ConvPlan> direct, std::span<const PackedMatrix> matrices,
           int64_t threads)
      : ConvPlan(direct->geometry()),
        direct_(std::move(direct)),
        matrices_(matrices),
        tiling_(geometry_),
        group_inputs_(tiling_.x.dilation * tiling_.inputs),
        group_outputs_(tiling_.x.dilation * tiling_.outputs),
        passes_(0) {
    constexpr int64_t product_rows = 96;
    constexpr int64_t cache_floats = 64 << 10;
    const auto evenly = [](int64_t count, int64_t most) {
      return divide_up(count, divide_up(count, std::max<int64_t>(most, 1)));
    };
    const WindowAxis& y = tiling_.y;
    block_groups_ = evenly(tiling_.groups, product_rows / tiling_.x.dilation);
    line_floats_ = (block_groups_ + tiling_.pieces - 1) * group_inputs_;
    product_lines_ = evenly(y.output, product_rows / (block_groups_ * tiling_.x.dilation));
    // Neighbouring blocks transform the same lines where their windows overlap.
    const int64_t cached =
        y.kernel == 1 ? 0 : cache_floats / (tiling_.points * line_floats_ * y.stride);
    block_lines_ = std::max(product_lines_, std::min(cached, divide_up(y.output, 2 * threads)) /
                                                product_lines_ * product_lines_);
    input_stride_ = round_up(input_lines(block_lines_) * line_floats_, line_floats) | line_floats;
    output_stride_ =
        round_up(product_lines_ * block_groups_ * group_outputs_, line_floats) | line_floats;
    blocks_ = geometry_.output.batch * divide_up(y.output, block_lines_) *
              divide_up(tiling_.groups, block_groups_);
    workers_ = blocks_ % threads == 0 || blocks_ >= 4 * threads ? threads : 1;

    std::vector<Stretch> stretches;
    const int64_t together = tiling_.x.dilation == 1 ? tiling_.pieces : 1;
    for (int64_t line = 0; line < y.kernel; ++line)
      for (int64_t piece = 0; piece < tiling_.pieces; piece += together)
        stretches.push_back({line * y.dilation * line_floats_ + piece * group_inputs_,
                             (line * tiling_.pieces + piece) * tiling_.inputs,
                             together * tiling_.inputs});
    passes_ = Passes(stretches, tiling_.depth());
  }

  int64_t scratch_floats() const override { return workers_ * worker_floats(); }

  void run(const ConvRun& run) const override {
    std::atomic<bool> is_finite = true;
    const int64_t across = divide_up(tiling_.groups, block_groups_);
    const int64_t down = divide_up(tiling_.y.output, block_lines_);
    share(run.call, blocks_, workers_ == 1 ? 0 : blocks_ * product_cost(),
          [&](int64_t block, int64_t end, size_t worker) {
            for (; block < end; ++block) {
              const int64_t line = block / across % down * block_lines_;
              const int64_t group = block % across * block_groups_;
              if (!run_block({run, block / across / down, line,
                              std::min(block_lines_, tiling_.y.output - line), group,
                              std::min(block_groups_, tiling_.groups - group),
                              run.scratch + worker * worker_floats()}))
                is_finite = false;
            }
          });
    if (!is_finite) run_with_own_scratch(*direct_, run);
  }

 private:
  struct Block {
    const ConvRun& run;
    int64_t image, line, lines, group, groups;
    float*
        inputs;  // [point][line][group][channel], then the outputs likewise, then one edge group.
  };

  int64_t input_lines(int64_t lines) const {
    return (lines - 1) * tiling_.y.stride + (tiling_.y.kernel - 1) * tiling_.y.dilation + 1;
  }
  int64_t product_cost() const { return tiling_.points * output_stride_ * tiling_.depth(); }
  int64_t worker_floats() const {
    return tiling_.points * (input_stride_ + output_stride_ +
                             round_up(std::max(group_inputs_, group_outputs_), line_floats));
  }
  float* outputs_of(const Block& block) const {
    return block.inputs + tiling_.points * input_stride_;
  }
  float* edge_of(const Block& block) const {
    return outputs_of(block) + tiling_.points * output_stride_;
  }

  bool run_block(const Block& block) const {
    for (int64_t line = 0; line < input_lines(block.lines); ++line) transform_inputs(block, line);
    bool is_finite = true;
    for (int64_t first = 0; first < block.lines; first += product_lines_) {
      const int64_t lines = std::min(product_lines_, block.lines - first);
      share(block.run.call, tiling_.points, workers_ == 1 ? product_cost() : 0,
            [&](int64_t point, int64_t end, size_t) {
              for (; point < end; ++point) multiply(block, first, lines, point);
            });
      for (int64_t line = 0; line < lines; ++line)
        is_finite &= transform_outputs(block, block.line + first + line,
                                       outputs_of(block) + line * block.groups * group_outputs_);
    }
    return is_finite;
  }

  void transform_inputs(const Block& block, int64_t line) const {
    const int64_t y = block.line * tiling_.y.stride - tiling_.y.pad_begin + line;
    const bool is_padding = y < 0 || y >= tiling_.y.input;
    const int64_t length = is_padding ? 0 : tiling_.x.input * tiling_.channels;
    const float* source = block.run.input + block.image * geometry_.input.size() + y * length;
    const int64_t step = tile * group_inputs_;
    const int64_t span = tiling_.points * group_inputs_;
    const int64_t groups = block.groups + tiling_.pieces - 1;
    for (int64_t group = 0, count = 0; group < groups; group += count) {
      const int64_t first = (block.group + group) * step - tiling_.x.pad_begin * tiling_.channels;
      const bool is_inside = first >= 0 && first + span <= length;
      count = is_inside ? std::min((length - span - first) / step + 1, groups - group) : 1;
      if (!is_inside) {
        std::fill_n(edge_of(block), span, 0.0F);
        if (const int64_t from = std::max<int64_t>(first, 0), to = std::min(first + span, length);
            from < to)
          std::copy(source + from, source + to, edge_of(block) + (from - first));
      }
      spread_line({tiling_.points, count, group_inputs_, input_stride_},
                  is_inside ? source + first : edge_of(block),
                  block.inputs + line * line_floats_ + group * group_inputs_);
    }
  }

  void multiply(const Block& block, int64_t first, int64_t lines, int64_t point) const {
    const int64_t line_stride = tiling_.y.stride * line_floats_;
    const int64_t tiles = block.groups * tiling_.x.dilation;
    Product{.left = {block.inputs + point * input_stride_ + first * line_stride, tiling_.inputs,
                     tiles, line_stride},
            .rows = lines * tiles,
            .passes = passes_,
            .right = matrices_[point],
            .output = outputs_of(block) + point * output_stride_,
            .output_stride = tiling_.outputs,
            .next = matrices_[(point + 1) % tiling_.points].data()}
        .run(block.run.call);
  }

  bool transform_outputs(const Block& block, int64_t y, const float* points) const {
    const ConvRun& run = block.run;
    const int64_t channels = tiling_.outputs;
    const int64_t group_pixels = tile * tiling_.x.dilation;
    const int64_t first = block.group * group_pixels;
    const int64_t pixels = std::min(block.groups * group_pixels, tiling_.x.output - first);
    const int64_t offset =
        block.image * geometry_.output.size() + (y * tiling_.x.output + first) * channels;
    const int64_t whole = pixels / group_pixels;
    float* const output = run.output + offset;
    bool is_finite =
        gather_line({tiling_.points, whole, group_outputs_, output_stride_}, points, output);
    if (whole < block.groups) {
      is_finite &= gather_line({tiling_.points, 1, group_outputs_, output_stride_},
                               points + whole * group_outputs_, edge_of(block));
      std::copy_n(edge_of(block), pixels % group_pixels * channels,
                  output + whole * group_pixels * channels);
    }
    finish_rows(output, pixels, channels, run.epilogue.finish(run.call).at(offset, 0));
    run.epilogue.run_chain(run.call, output, channels, offset, 0, pixels, channels);
    return is_finite;
  }

  std::unique_ptr<ConvPlan> direct_;
  std::span<const PackedMatrix> matrices_;
  Tiling tiling_;
  int64_t group_inputs_, group_outputs_;  // The elements of one point of a group.
  int64_t block_groups_, block_lines_, product_lines_, blocks_;
  int64_t line_floats_, input_stride_, output_stride_;
  int64_t workers_;  // That take whole blocks; with one, the threads share each block's products.
  Passes passes_;
};

}  // namespace

bool LineConv::suits(const Filter& filter) {
  return filter.groups == 1 && filter.major >= 16 && filter.taps >= 3;
}

std::unique_ptr<ConvPlan> LineConv::plan(const Geometry& geometry, size_t threads) const {
  auto direct = direct_.plan(geometry, threads);
  const Tiling tiling(geometry);
  if (!tiling.pays(geometry.output.batch)) return direct;
  std::call_once(is_transformed_, [&] {
    const int64_t size = PackedMatrix::size(tiling.depth(), tiling.outputs);
    memory_ = pool_.allocate(tiling.points * size);
    for (int64_t point = 0; point < tiling.points; ++point) {
      auto& matrix =
          matrices_.emplace_back(tiling.depth(), tiling.outputs, memory_.get() + point * size);
      transform_weights(direct_.matrix(), tiling, point, matrix);
    }
  });
  return std::make_unique<LinePlan>(std::move(direct), matrices_, static_cast<int64_t>(threads));
}

}  // namespace graft::simd
