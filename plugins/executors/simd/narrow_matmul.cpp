// com.microsoft.MatMulNBits, on weights that stay as narrow as the file has them. A few rows
// multiply the levels themselves; more rows share a piece of the weights that is widened in cache.
#include <bit>
#include <numeric>

#include "common/convert.h"
#include "matrix.h"
#include "vector/narrow_weights.h"

namespace graft::simd {
namespace {

constexpr int64_t most_direct_rows = 4;
constexpr int64_t piece_depth = 256;  // A whole number of any blocks.

struct Layout {
  explicit Layout(Node node)
      : depth(node.integer("K")),
        columns(node.integer("N")),
        bits(node.integer("bits")),
        block(node.integer("block_size")) {}

  int64_t blocks() const { return divide_up(depth, block); }
  int64_t bytes_for(int64_t levels) const { return divide_up(levels * bits, 8); }

  int64_t depth, columns, bits, block;
};

// Any other form is left to expand-functions, which also reports what does not fit.
bool claims(Node node) {
  const Layout layout(node);
  if (!is_f32(node.input(0)) || node.input(4) || layout.block < 16 || layout.block > piece_depth ||
      !std::has_single_bit(static_cast<uint64_t>(layout.block)) ||
      (layout.bits != 2 && layout.bits != 4 && layout.bits != 8) || layout.depth > INT32_MAX)
    return false;
  const auto holds = [&](size_t input, bool has_bytes, int64_t for_each_column) {
    const Tensor tensor = node.input(input).constant();
    return tensor && (has_bytes ? tensor.dtype() == DType::u8 : is_float(tensor.dtype())) &&
           tensor.count() % layout.columns == 0 &&
           tensor.count() / layout.columns == for_each_column;
  };
  const int64_t blocks = layout.blocks();
  return holds(1, true, layout.bytes_for(blocks * layout.block)) && holds(2, false, blocks) &&
         (!node.input(3) || holds(3, true, layout.bytes_for(blocks)) || holds(3, false, blocks)) &&
         (!node.input(5) || holds(5, false, 1));
}

std::vector<float> floats_of(Value value) {
  if (!value) return {};
  const Tensor tensor = value.constant();
  std::vector<float> floats(tensor.count());
  Converter(tensor.dtype(), DType::f32)(tensor.data(), 1, floats.data(), tensor.count());
  return floats;
}

std::vector<float> zero_points_of(Value value, const Layout& layout) {
  if (!value || value.dtype() != DType::u8) return floats_of(value);
  const uint8_t* bytes = value.constant().data<uint8_t>();
  std::vector<float> points;
  for (int64_t n = 0; n < layout.columns; ++n, bytes += layout.bytes_for(layout.blocks()))
    for (int64_t bit = 0; bit < layout.blocks() * layout.bits; bit += layout.bits)
      points.push_back(static_cast<float>(bytes[bit / 8] >> bit % 8 & ((1 << layout.bits) - 1)));
  return points;
}

class NarrowMatMul {
 public:
  explicit NarrowMatMul(const Group& group)
      : layout_(group.first()),
        left_(group.operand(group.first().input(0))),
        epilogue_(group, group.nodes(), -1, floats_of(group.first().input(5))) {
    const auto pack = [&](int64_t rows, const float* by_column) {
      const int64_t size = PackedMatrix::size(rows, layout_.columns);
      PackedMatrix matrix(rows, layout_.columns,
                          memory_.emplace_back(group.pool().allocate(size)).get());
      matrix.pack(by_column, 1, rows);
      return matrix;
    };
    const Node node = group.first();
    const int64_t blocks = layout_.blocks();
    words_ = pack(blocks * layout_.block * layout_.bits / 32,
                  weights_in_place(node.input(1).constant()));
    scales_ = pack(blocks, floats_of(node.input(2)).data());
    if (node.input(3)) zero_points_ = pack(blocks, zero_points_of(node.input(3), layout_).data());
    for (int64_t k = 0; k < layout_.block; ++k) factors_.push_back(place_factor(k, layout_.bits));
  }

  void operator()(const Preparation& preparation) const {
    epilogue_.check(preparation, preparation.output().count(), layout_.columns);
    const int64_t rows = preparation.output().count() / layout_.columns;
    const int64_t piece = PackedMatrix::size(piece_depth, words_.panels().front().width);
    const int64_t pieces = piece * static_cast<int64_t>(preparation.threads());
    preparation.need_scratch((pieces + most_direct_rows * placed_size()) * sizeof(float));
    preparation.run([=, this, whole = Passes(piece_depth),
                     last = Passes((layout_.depth - 1) % piece_depth + 1)](const Call& call) {
      float* placed = call.scratch<float>() + pieces;
      const bool is_direct = rows <= most_direct_rows;
      if (is_direct) place_rows(left_.data(call), rows, placed);
      const int64_t cost = std::max<int64_t>(rows, 4) * layout_.depth * layout_.columns;
      share(call, std::ssize(words_.panels()), cost, [&](int64_t i, int64_t end, size_t worker) {
        for (; i < end; ++i)
          if (!is_direct || !multiply_levels(call, i, rows, placed))
            multiply_widened(call, i, rows, whole, last, call.scratch<float>() + worker * piece);
      });
    });
  }

 private:
  NarrowPanel panel(size_t i) const {
    return {words_.panels()[i].data,
            scales_.panels()[i].data,
            zero_points_.data() ? zero_points_.panels()[i].data : nullptr,
            words_.panels()[i].width,
            layout_.bits,
            layout_.block};
  }

  // A placed row has its blocks, and then their sums.
  int64_t placed_size() const { return layout_.blocks() * (layout_.block + 1); }

  void place_rows(const float* left, int64_t rows, float* placed) const {
    const int64_t blocks = layout_.blocks();
    const int64_t block = layout_.block;
    for (; rows > 0; --rows, left += layout_.depth, placed += placed_size()) {
      std::fill(std::copy_n(left, layout_.depth, placed), placed + blocks * block, 0.0F);
      fold_rows(Fold::sum, placed, blocks, block, 1, placed + blocks * block);
      apply_operation({Opcode::multiply}, {placed, block, 1}, {factors_.data(), 0, 1}, placed,
                      block, blocks, block);
    }
  }

  // False for a result that is not finite, which the widened weights may tell apart.
  bool multiply_levels(const Call& call, size_t index, int64_t rows, const float* placed) const {
    const Panel& place = words_.panels()[index];
    const int64_t width = std::min(place.width, layout_.columns - place.column);
    const auto blocks = static_cast<size_t>(layout_.blocks());
    for (int64_t row = 0; row < rows; ++row, placed += placed_size()) {
      const int64_t offset = row * layout_.columns + place.column;
      float* output = call.output().data<float>() + offset;
      if (!weigh_levels(panel(index), placed, {placed + blocks * layout_.block, blocks}, width,
                        output))
        return false;
      finish_rows(output, 1, width, epilogue_.finish(call).at(offset, place.column));
      epilogue_.run_chain(call, output, width, offset, place.column, 1, width);
    }
    return true;
  }

  void multiply_widened(const Call& call, size_t index, int64_t rows, const Passes& whole,
                        const Passes& last, float* piece) const {
    const Panel& place = words_.panels()[index];
    for (int64_t k = 0; k < layout_.depth; k += piece_depth) {
      const int64_t end = std::min(k + piece_depth, layout_.depth);
      const bool is_last = end == layout_.depth;
      widen_blocks(panel(index), k / layout_.block, divide_up(end, layout_.block), piece);
      const PackedMatrix right(end - k, std::min(place.width, layout_.columns - place.column),
                               piece);
      Product{.left = {left_.data(call) + k, layout_.depth},
              .rows = rows,
              .passes = is_last ? last : whole,
              .right = right,
              .output = call.output().data<float>() + place.column,
              .output_stride = layout_.columns,
              .finish = is_last ? epilogue_.finish(call).at(place.column, place.column) : Finish{},
              .accumulates = k > 0,
              .epilogue = is_last ? &epilogue_ : nullptr,
              .offset = place.column,
              .column = place.column}
          .run(call);
    }
  }

  Layout layout_;
  Operand left_;
  Epilogue epilogue_;
  std::vector<Floats> memory_;
  PackedMatrix words_, scales_, zero_points_;
  std::vector<float> factors_;  // Of a block's places.
};

Kernel compile(const Group& group) {
  Kernel kernel{NarrowMatMul(group)};
  for (const size_t input : {1, 2, 3, 5})
    if (group.first() == group.outer() && group.first().input(input))
      kernel.packed_inputs.push_back(input);
  return kernel;
}

bool extends(const std::vector<Node>& group, Node next) {
  return Epilogue::accepts(group[0], group.size(), next, -1);
}

}  // namespace

const Family narrow_matmul{claims, compile, nullptr, extends};

}  // namespace graft::simd
