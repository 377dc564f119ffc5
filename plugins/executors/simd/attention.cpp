// Attention, a block of one head's queries at a time, so that the scores stay in cache.
#include <cmath>

#include "common/strided.h"
#include "matrix.h"

namespace graft::simd {
namespace {

constexpr int64_t block_queries = 48;

bool claims(Node node) {
  return is_f32(node.input(0)) && is_f32(node.input(1)) && is_f32(node.input(2));
}

// What follows from the operands' shapes.
struct Geometry {
  Geometry(const Sizes& q, const Sizes& v, const Sizes& mask, int64_t heads)
      : queries(q[1]),
        keys(v[1]),
        depth(q[2] / heads),
        value_depth(v[2] / heads),
        blocks(divide_up(queries, block_queries)),
        mask_strides(broadcast_strides(mask, 4)),
        over_depth(depth),
        over_keys(keys) {}

  // A worker's scratch holds the packed keys, the packed values and a block of scores.
  int64_t values_offset() const { return PackedMatrix::size(depth, keys); }
  int64_t scores_offset() const { return values_offset() + PackedMatrix::size(keys, value_depth); }
  int64_t scratch_floats() const { return scores_offset() + block_queries * keys; }

  int64_t queries, keys, depth, value_depth;
  int64_t blocks;  // Of each head.
  Sizes mask_strides;
  Passes over_depth, over_keys;
};

class Attention {
 public:
  explicit Attention(const Group& group)
      : q_(group.operand(group.first().input(0))),
        k_(group.operand(group.first().input(1))),
        v_(group.operand(group.first().input(2))),
        heads_(group.first().integer("heads")),
        scale_(group.first().real("scale")),
        zeroes_nans_(group.first().flag("zero_nan_rows")) {
    if (const Value mask = group.first().input(3)) mask_ = group.operand(mask);
  }

  void operator()(const Preparation& preparation) const {
    const Geometry sizes(q_.shape(preparation), v_.shape(preparation),
                         mask_ ? mask_->shape(preparation) : Sizes(), heads_);
    preparation.need_scratch(preparation.threads() * sizes.scratch_floats() * sizeof(float));
    preparation.run([this, sizes](const Call& call) {
      const int64_t pairs = call.output().dim(0) * heads_;
      const int64_t cost =
          pairs * sizes.queries * sizes.keys * (sizes.depth + sizes.value_depth + element_cost);
      share(call, pairs * sizes.blocks, cost, [&](int64_t begin, int64_t end, size_t worker) {
        run_blocks(call, sizes, begin, end,
                   call.scratch<float>() + worker * sizes.scratch_floats());
      });
    });
  }

 private:
  void run_blocks(const Call& call, const Geometry& sizes, int64_t begin, int64_t end,
                  float* scratch) const {
    const PackedMatrix keys(sizes.depth, sizes.keys, scratch);
    const PackedMatrix values(sizes.keys, sizes.value_depth, scratch + sizes.values_offset());
    float* scores = scratch + sizes.scores_offset();
    const int64_t width = heads_ * sizes.depth;
    const int64_t value_width = heads_ * sizes.value_depth;

    for (int64_t block = begin; block < end; ++block) {
      const int64_t item = block / sizes.blocks / heads_;
      const int64_t head = block / sizes.blocks % heads_;
      const int64_t query = block % sizes.blocks * block_queries;
      const int64_t rows = std::min(block_queries, sizes.queries - query);
      // Both count a head's share of one token as one.
      const int64_t first_key = item * sizes.keys * heads_ + head;
      const int64_t first_query = (item * sizes.queries + query) * heads_ + head;
      if (block == begin || query == 0) {
        keys.pack(k_.data(call) + first_key * sizes.depth, 1, width);
        values.pack(v_.data(call) + first_key * sizes.value_depth, value_width, 1);
      }

      Product{.left = {q_.data(call) + first_query * sizes.depth, width},
              .rows = rows,
              .passes = sizes.over_depth,
              .right = keys,
              .output = scores,
              .output_stride = sizes.keys,
              .finish = {.is_scaled = scale_ != 1, .scale = scale_}}
          .run(call);
      if (mask_) {
        const Sizes& steps = sizes.mask_strides;
        const float* mask =
            mask_->data(call) + item * steps[0] + head * steps[1] + query * steps[2];
        apply_operation({Opcode::add}, {scores, sizes.keys, 1}, {mask, steps[2], steps[3]}, scores,
                        sizes.keys, rows, sizes.keys);
      }
      weigh(scores, rows, sizes.keys);
      Product{.left = {scores, sizes.keys},
              .rows = rows,
              .passes = sizes.over_keys,
              .right = values,
              .output = call.output().data<float>() + first_query * sizes.value_depth,
              .output_stride = value_width}
          .run(call);
    }
  }

  // A softmax is NaN in all of a row or none of it.
  void weigh(float* scores, int64_t rows, int64_t keys) const {
    softmax_rows(scores, scores, rows, keys);
    if (!zeroes_nans_) return;
    for (float* row = scores; row < scores + rows * keys; row += keys)
      if (std::isnan(*row)) std::fill_n(row, keys, 0.0F);
  }

  Operand q_, k_, v_;
  std::optional<Operand> mask_;
  int64_t heads_;
  float scale_;
  bool zeroes_nans_;
};

}  // namespace

const Family attention{claims, [](const Group& group) { return Kernel{Attention(group)}; }};

}  // namespace graft::simd
