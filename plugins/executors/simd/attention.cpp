// Attention, a block of one head's queries at a time, so that the scores stay in cache.
#include <cmath>

#include "common/heads.h"
#include "common/strided.h"
#include "matrix.h"

namespace graft::simd {
namespace {

constexpr int64_t block_queries = 48;
constexpr int64_t most_unpacked_queries = 3;  // As in decoding, where packing would not pay.

bool claims(Node node) {
  return is_f32(node.input(0)) && is_f32(node.input(1)) && is_f32(node.input(2));
}

// What follows from the operands' shapes.
struct Geometry {
  Geometry(const Sizes& queries, const Sizes& keys, const Sizes& values, const Sizes& output,
           const Sizes& mask, int64_t heads)
      : q(queries, heads),
        k(keys, heads),
        v(values, heads),
        y(output, heads),
        blocks(divide_up(q.tokens, block_queries)),
        mask_strides(broadcast_strides(mask, 4)),
        over_depth(q.depth),
        over_keys(k.tokens) {}

  // A worker's scratch holds the packed keys, the packed values and a block of scores.
  int64_t values_offset() const { return PackedMatrix::size(k.depth, k.tokens); }
  int64_t scores_offset() const { return values_offset() + PackedMatrix::size(v.tokens, v.depth); }
  int64_t scratch_floats() const { return scores_offset() + block_queries * scores_stride(); }
  int64_t scores_stride() const { return round_up(k.tokens, line_floats) | line_floats; }

  HeadMatrices q, k, v, y;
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
    const Geometry sizes(q_.shape(preparation), k_.shape(preparation), v_.shape(preparation),
                         preparation.output().shape(), mask_ ? mask_->shape(preparation) : Sizes(),
                         heads_);
    preparation.need_scratch(preparation.threads() * sizes.scratch_floats() * sizeof(float));
    preparation.run([this, sizes](const Call& call) {
      const int64_t pairs = call.output().dim(0) * heads_;
      const int64_t cost = pairs * std::max<int64_t>(sizes.q.tokens, 4) * sizes.k.tokens *
                           (sizes.k.depth + sizes.v.depth + element_cost);
      share(call, pairs * sizes.blocks, cost, [&](int64_t begin, int64_t end, size_t worker) {
        run_blocks(call, sizes, begin, end,
                   call.scratch<float>() + worker * sizes.scratch_floats());
      });
    });
  }

 private:
  void run_blocks(const Call& call, const Geometry& sizes, int64_t begin, int64_t end,
                  float* scratch) const {
    const HeadMatrices& k = sizes.k;
    const HeadMatrices& v = sizes.v;
    const PackedMatrix keys(k.depth, k.tokens, scratch);
    const PackedMatrix values(v.tokens, v.depth, scratch + sizes.values_offset());
    float* scores = scratch + sizes.scores_offset();
    const int64_t stride = sizes.scores_stride();
    std::pair<int64_t, int64_t> packed{-1, -1};  // The offsets of the keys and the values.

    for (int64_t block = begin; block < end; ++block) {
      const int64_t item = block / sizes.blocks / heads_;
      const int64_t head = block / sizes.blocks % heads_;
      const int64_t query = block % sizes.blocks * block_queries;
      const int64_t rows = std::min(block_queries, sizes.q.tokens - query);
      const std::pair needed{k.offset(item, head), v.offset(item, head)};
      const float* queries = q_.data(call) + sizes.q.offset(item, head, query);
      float* output = call.output().data<float>() + sizes.y.offset(item, head, query);
      const bool packs = sizes.q.tokens > most_unpacked_queries;
      if (packs && std::exchange(packed, needed) != needed) {
        keys.pack(k_.data(call) + needed.first, 1, k.token_step);
        values.pack(v_.data(call) + needed.second, v.token_step, 1);
      }

      if (packs) {
        Product{{queries, sizes.q.token_step}, rows, sizes.over_depth, keys, scores, stride}.run(
            call);
      } else {
        score_in_place(sizes, queries, k_.data(call) + needed.first, scores);
      }
      const Sizes& steps = sizes.mask_strides;
      const float* mask =
          mask_ ? mask_->data(call) + item * steps[0] + head * steps[1] + query * steps[2]
                : nullptr;
      const auto factors =
          weigh({scores, stride, rows, k.tokens, scale_, mask, steps[2], steps[3]});
      if (packs) {
        Product{{scores, stride}, rows, sizes.over_keys, values, output, sizes.y.token_step}.run(
            call);
      } else {
        for (int64_t r = 0; r < rows; ++r)
          weigh_rows(scores + r * stride, v_.data(call) + needed.second, v.token_step, v.tokens,
                     v.depth, output + r * sizes.y.token_step);
      }
      apply_operation({Opcode::multiply}, {output, sizes.y.token_step, 1}, {factors.data(), 1, 0},
                      output, sizes.y.token_step, rows, v.depth);
    }
  }

  static void score_in_place(const Geometry& sizes, const float* queries, const float* keys,
                             float* scores) {
    const int64_t tokens = sizes.k.tokens;
    const Stretch whole{0, 0, sizes.k.depth};
    std::array<const float*, 64> rows;
    for (int64_t key = 0; key < tokens; key += std::ssize(rows)) {
      const int64_t count = std::min(std::ssize(rows), tokens - key);
      LeftRows{keys, sizes.k.token_step}.list(key, std::span(rows).first(count));
      multiply_dots({rows.data(),
                     count,
                     {&whole, 1},
                     queries,
                     sizes.q.token_step,
                     sizes.q.tokens,
                     scores + key,
                     1,
                     sizes.scores_stride()});
    }
  }

  // A softmax, but for a factor for each row, which costs less to apply to the shorter results.
  std::array<float, block_queries> weigh(const Scores& scores) const {
    std::array<float, block_queries> factors;
    exponentiate(scores, factors.data());
    for (int64_t r = 0; r < scores.rows; ++r) {
      const bool is_zero = scores.columns == 0 || (zeroes_nans_ && std::isnan(factors[r]));
      if (is_zero) std::fill_n(scores.data + r * scores.stride, scores.columns, 0.0F);
      factors[r] = is_zero ? 1 : 1 / factors[r];
    }
    return factors;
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
