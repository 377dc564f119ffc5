// MatMul and Gemm. A constant matrix on the right is packed once; any other, in each run.
#include "common/matmul.h"

#include "matrix.h"

namespace graft::simd {
namespace {

bool transposes_right(Node node) { return node.is("Gemm") && node.flag("transB"); }

bool has_packed_weights(Node node) {
  return is_f32_constant(node.input(1)) && node.input(1).type().has_rank(2);
}

// Gemm's C, when it is one row or one number.
std::optional<std::vector<float>> bias_of(Node gemm) {
  const Value c = gemm.input(2);
  if (!c) return std::vector<float>();
  const Dim columns = gemm.output().type().dim(-1);
  if (!is_f32_constant(c) || !columns.is_static()) return std::nullopt;
  const auto values = c.constant().span<float>();
  if (values.size() > 1 && c.constant().dim(-1) != c.constant().count()) return std::nullopt;
  constexpr int64_t most_copies = 1 << 20;
  if (columns.value() > std::max(std::ssize(values), most_copies)) return std::nullopt;
  std::vector<float> bias(columns.value());
  for (size_t i = 0; i < bias.size(); ++i) bias[i] = gemm.real("beta") * values[i % values.size()];
  return bias;
}

bool claims(Node node) {
  if (!is_f32(node.input(0)) || !is_f32(node.input(1))) return false;
  return node.is("MatMul") || (!node.flag("transA") && node.real("alpha") == 1 && bias_of(node));
}

class MatMul {
 public:
  explicit MatMul(const Group& group)
      : left_(group.operand(group.first().input(0))),
        transposes_right_(transposes_right(group.first())),
        epilogue_(group, group.nodes(), -1, bias_of(group.first()).value()) {
    const Value right = group.first().input(1);
    if (!has_packed_weights(group.first())) {
      right_ = group.operand(right);
      return;
    }
    const Tensor weights = right.constant();
    const int64_t depth = weights.dim(transposes_right_ ? 1 : 0);
    const int64_t columns = weights.count() / depth;
    memory_ = group.pool().allocate(PackedMatrix::size(depth, columns));
    weights_ = PackedMatrix(depth, columns, memory_.get());
    pack(weights_, weights_in_place(weights));
    weights_.turn_if_narrow();
    const Dim count = group.first().output().type().count();
    if (!count.is_static() || count.value() > 8 * columns) weights_.balance(group.pool());
  }

  void operator()(const Preparation& preparation) const {
    if (!memory_) return prepare_batches(preparation);
    epilogue_.check(preparation, preparation.output().count(), weights_.columns());
    preparation.run([this, rows = preparation.output().count() / weights_.columns(),
                     passes = Passes(weights_.depth())](const Call& call) {
      product(call, 0, rows, passes, weights_, 0).run_shared(call);
    });
  }

 private:
  void pack(const PackedMatrix& matrix, const float* source) const {
    transposes_right_ ? matrix.pack(source, 1, matrix.depth())
                      : matrix.pack(source, matrix.columns(), 1);
  }

  Product product(const Call& call, int64_t left_offset, int64_t rows, const Passes& passes,
                  const PackedMatrix& right, int64_t offset) const {
    return {.left = {left_.data(call) + left_offset, right.depth()},
            .rows = rows,
            .passes = passes,
            .right = right,
            .output = call.output().data<float>() + offset,
            .output_stride = right.columns(),
            .finish = epilogue_.finish(call).at(offset, 0),
            .epilogue = &epilogue_,
            .offset = offset};
  }

  // One row would not pay for packing the matrix.
  void multiply_row(const Call& call, int64_t a, int64_t b, const MatMulSizes& sizes,
                    int64_t offset) const {
    float* output = call.output().data<float>() + offset;
    weigh_rows(left_.data(call) + a, right_.data(call) + b, sizes.n, sizes.k, sizes.n, output);
    finish_rows(output, 1, sizes.n, epilogue_.finish(call).at(offset, 0));
    epilogue_.run_chain(call, output, sizes.n, offset, 0, 1, sizes.n);
  }

  void prepare_batches(const Preparation& preparation) const {
    Sizes right = right_.shape(preparation);
    if (transposes_right_) std::swap(right[0], right[1]);
    const MatMulSizes sizes(left_.shape(preparation), right);
    epilogue_.check(preparation, preparation.output().count(), sizes.n);
    const int64_t packed_size = PackedMatrix::size(sizes.k, sizes.n);
    preparation.need_scratch(preparation.threads() * packed_size * sizeof(float));
    preparation.run([this, sizes, packed_size, passes = Passes(sizes.k)](const Call& call) {
      const int64_t count = std::ssize(sizes.batch);
      const bool shares_batch = count >= static_cast<int64_t>(call.threads());
      const int64_t cost = shares_batch ? count * (sizes.m + element_cost) * packed_size : 0;
      share(call, count, cost, [&](int64_t begin, int64_t end, size_t worker) {
        const PackedMatrix packed(sizes.k, sizes.n, call.scratch<float>() + worker * packed_size);
        for (int64_t i = begin; i < end; ++i) {
          const auto [a, b] = sizes.batch[i];
          if (sizes.m == 1 && !transposes_right_) {
            multiply_row(call, a, b, sizes, i * sizes.n);
            continue;
          }
          if (i == begin || b != sizes.batch[i - 1].b) pack(packed, right_.data(call) + b);
          const Product one = product(call, a, sizes.m, passes, packed, i * sizes.m * sizes.n);
          shares_batch ? one.run(call) : one.run_shared(call);
        }
      });
    });
  }

  Operand left_, right_;
  bool transposes_right_;
  Epilogue epilogue_;
  Floats memory_;
  PackedMatrix weights_;
};

// With a vector on the right, the output's last axis is not the product's columns.
bool extends(const std::vector<Node>& group, Node next) {
  const Type right = group[0].input(1).type();
  return right.has_rank() && right.rank() >= 2 &&
         Epilogue::accepts(group[0], group.size(), next, -1);
}

}  // namespace

const Family matmul{claims, [](const Group& group) { return Kernel{MatMul(group)}; }, nullptr,
                    extends};

}  // namespace graft::simd
