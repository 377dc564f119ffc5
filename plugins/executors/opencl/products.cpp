// Matrix products and attention.
#include "chain.h"
#include "common/heads.h"
#include "common/strided.h"
#include "lines.h"

namespace graft::opencl {
namespace {

// A work-group makes one square of one product, from squares of its operands in local memory.
constexpr const char* batch_body = R"(
#define SIDE 16
#define SHARE (SIDE * SIDE / GROUP)
local float left[SIDE][SIDE + 1], right[SIDE][SIDE + 1];
const int across = (n + SIDE - 1) / SIDE, down = (m + SIDE - 1) / SIDE, square = get_group_id(0);
const int which = square / across / down;
const int top = square / across % down * SIDE, start = square % across * SIDE;
a += locate(a_walk, which);
b += locate(b_walk, which);
c += locate(c_walk, which);
#define EACH_CELL                                                                     \
  for (int s = 0, cell = get_local_id(0), i = cell / SIDE, j = cell % SIDE; s < SHARE; \
       ++s, cell += GROUP, i = cell / SIDE, j = cell % SIDE)
float sums[SHARE] = {0};
for (int depth = 0; depth < k; depth += SIDE) {
  EACH_CELL {
    left[i][j] = top + i < m && depth + j < k ? a[(top + i) * a_step + depth + j] : 0;
    const int row = b_is_transposed ? j : i, column = b_is_transposed ? i : j;
    const int at = b_is_transposed ? (start + i) * b_step + depth + j : (depth + i) * b_step + start + j;
    right[row][column] = depth + row < k && start + column < n ? b[at] : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_CELL for (int t = 0; t < SIDE; ++t) sums[s] += left[i][t] * right[t][j];
  barrier(CLK_LOCAL_MEM_FENCE);
}
EACH_CELL if (top + i < m && start + j < n) c[(top + i) * c_step + start + j] = sums[s];
)";

// Many products in one launch. CLBlast's batches have one stride, which fits neither broadcasting
// nor heads.
struct Batch {
  struct Matrices {
    Walk walk;
    int64_t row_step;
  };

  static Routine& build(const Device& device) {
    return device.build(
        "int m, int n, int k, int b_is_transposed, const float* a, Walk a_walk, int a_step, "
        "const float* b, Walk b_walk, int b_step, float* c, Walk c_walk, int c_step",
        batch_body);
  }

  void launch(Device& device, Routine& routine, const void* left, const void* right,
              const void* result) const {
    constexpr int64_t side = 16;
    const int64_t squares = count * ((m + side - 1) / side) * ((n + side - 1) / side);
    device.launch(routine, squares * device.group_size(),
                  {m, n, k, int64_t{b_is_transposed}, left, a.walk, a.row_step, right, b.walk,
                   b.row_step, result, c.walk, c.row_step});
  }

  int64_t count, m, n, k;
  Matrices a, b, c;
  bool b_is_transposed = false;
};

// Gemm, and a MatMul with one matrix on its right.
Kernel compile_single(const Group& group) {
  const Node node = group.first();
  const bool is_gemm = node.is("Gemm");
  const bool transposes_a = is_gemm && node.flag("transA");
  const bool transposes_b = is_gemm && node.flag("transB");
  const float alpha = is_gemm ? node.real("alpha") : 1;
  const float beta = is_gemm ? node.real("beta") : 0;
  return {[=, &device = group.device, a = group.input(0), b = group.input(1),
           chain = Chain(group, {beta != 0 ? group.input(2) : Operand(), 0, beta})](
              const Preparation& op) {
    const Sizes right = b.shape(op);
    const int64_t k = right[transposes_b ? 1 : 0];
    const int64_t n = right.size() == 1 ? 1 : right[transposes_b ? 0 : 1];
    const int64_t m = op.output().count() / n;
    op.run([=, &device, &a, &b, finish = chain.prepare(op)](const Call& call) {
      const auto matrix = [&](const Operand& operand, int64_t rows, int64_t columns,
                              bool transposes) {
        const float* data = operand.data<float>(call);
        return transposes ? Matrix{data, 1, rows} : Matrix{data, columns, 1};
      };
      if (k == 0) {
        device.clear(call.output().data(), call.output().byte_size());
      } else {
        device.multiply(m, n, k, alpha, matrix(a, m, k, transposes_a),
                        matrix(b, k, n, transposes_b), {call.output().data<float>(), n, 1});
      }
      finish(call);
    });
  }};
}

Kernel compile_matmul(const Group& group) {
  if (group.first().input(1).type().rank() <= 2) return compile_single(group);
  return {[&device = group.device, &routine = Batch::build(group.device), a = group.input(0),
           b = group.input(1), chain = Chain(group, {})](const Preparation& op) {
    Sizes left = a.shape(op);
    Sizes result = op.output().shape();
    const Sizes right = b.shape(op);
    if (left.size() == 1) {
      left.insert(0, 1);
      result.insert(result.size() - 1, 1);
    }
    const Sizes items = result.slice(0, result.size() - 2);
    const auto matrices = [&](const Sizes& shape) {
      narrow(product(shape));
      const Sizes strides = broadcast_strides(shape, result.size());
      return Batch::Matrices{{items, strides.slice(0, items.size())}, shape.back()};
    };
    const Batch batch{product(items), result[items.size()], result.back(),   left.back(),
                      matrices(left), matrices(right),      matrices(result)};
    op.run([=, &device, &routine, &a, &b, finish = chain.prepare(op)](const Call& call) {
      batch.launch(device, routine, a.data(call), b.data(call), call.output().data());
      finish(call);
    });
  }};
}

// The heads of one operand of an attention, in groups that share a matrix or have one each.
Batch::Matrices heads_of(const Sizes& shape, int64_t heads) {
  narrow(product(shape));
  const HeadMatrices all(shape, heads);
  const int64_t groups = shape.size() == 3 ? heads : shape[1];
  const int64_t members = heads / groups;
  return {{{shape[0], groups, members}, {all.offset(1, 0), all.offset(0, members), 0}},
          all.token_step};
}

Kernel compile_attention(const Group& group) {
  const Node node = group.first();
  const int64_t heads = node.integer("heads");
  const float scale = node.real("scale");
  const int64_t zeroes_nans = node.integer("zero_nan_rows");
  Routine& softmax =
      Lines::build(group.device, {"y", "mask"}, "float scale, int has_mask, int zeroes_nans",
                   softmax_body("AT(y) * scale + (has_mask ? AT(mask) : 0)",
                                "zeroes_nans && isnan(sum) ? 0 : exp(shifted) / sum"));
  return {[=, &device = group.device, &softmax, &routine = Batch::build(group.device),
           q = group.input(0), k = group.input(1), v = group.input(2),
           mask = group.input(3)](const Preparation& op) {
    const Sizes y = op.output().shape();
    const HeadMatrices keys(k.shape(op), heads);
    const Sizes scores{y[0], heads, y[1], keys.tokens};
    const int64_t pairs = y[0] * heads;
    const Batch::Matrices weights = heads_of(scores, heads);
    const Batch compare{pairs,
                        y[1],
                        keys.tokens,
                        keys.depth,
                        heads_of(q.shape(op), heads),
                        heads_of(k.shape(op), heads),
                        weights,
                        true};
    const Batch mix{pairs,
                    y[1],
                    y[2] / heads,
                    keys.tokens,
                    weights,
                    heads_of(v.shape(op), heads),
                    heads_of(y, heads)};
    const Lines lines(device, scores, AxisSet().set(3));
    op.need_scratch(product(scores) * sizeof(float));
    op.run([=, &device, &softmax, &routine, &q, &k, &v, &mask, rows = lines.walks(scores),
            masks = lines.walks(mask.shape(op))](const Call& call) {
      compare.launch(device, routine, q.data(call), k.data(call), call.scratch());
      lines.launch(softmax, {{call.scratch(), rows}, {mask.data(call), masks}},
                   {scale, int64_t{mask ? 1 : 0}, zeroes_nans});
      mix.launch(device, routine, call.scratch(), v.data(call), call.output().data());
    });
  }};
}

}  // namespace

void add_products(Methods& methods) {
  methods["Gemm"] = {is_all_float, compile_single, true};
  methods["MatMul"] = {is_all_float, compile_matmul, true};
  methods["graft.Attention"] = {is_all_float, compile_attention};
}

}  // namespace graft::opencl
