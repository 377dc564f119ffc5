// Kernels that make a tensor from a shape or a few numbers.
#include <atomic>
#include <bit>
#include <numbers>
#include <random>

#include "basic/basic.h"
#include "basic/formulas.h"
#include "common/axes.h"
#include "common/convert.h"
#include "common/strided.h"
#include "common/wide_vectors.h"
#include "share.h"

namespace graft::generic::basic {
namespace {

void write_integers(const Preparation& op, const Sizes& items) {
  op.run([items](const Call& call) {
    std::copy(items.begin(), items.end(), call.output().data<int64_t>());
  });
}

Kernel compile_shape(Node node) {
  const auto end = node.has("end") ? std::optional(node.integer("end")) : std::nullopt;
  return prepared_by([start = node.integer("start"), end](const Preparation& op) {
    const auto [first, last] = reported_axes(start, end, op.input(0).rank());
    write_integers(op, op.input(0).shape().slice(first, last));
  });
}

void prepare_size(const Preparation& op) { write_integers(op, {product(op.input(0).shape())}); }

// Copies one element to all of a tensor.
StridedCopy filler(Tensor tensor) { return {{tensor.count()}, {{0}}, element_size(tensor)}; }

void prepare_constant_of_shape(const Preparation& op) {
  op.run([fill = filler(op.output())](const Call& call) {
    share_copy(call, fill, call.input(1) ? call.input(1).data() : zero_element.data(),
               call.output().data());
  });
}

template <class T>
void prepare_range_in(const Preparation& op) {
  const DType dtype = op.output().dtype();
  const bool narrows = dtype != dtype_of<T>;
  if (narrows) op.need_scratch(op.output().count() * sizeof(T));
  op.run([narrows, narrow = Converter(dtype_of<T>, dtype), start = first_element<T>(op.input(0)),
          delta = first_element<T>(op.input(2))](const Call& call) {
    const Tensor out = call.output();
    T* wide = narrows ? call.scratch<T>() : out.data<T>();
    share(call, out.count(), out.count(), [&](int64_t begin, int64_t end) {
      in_wide_vectors([=] {
        for (int64_t i = begin; i < end; ++i) wide[i] = add(start, multiply(T(i), delta));
      });
    });
    if (narrows) narrow(wide, 1, out.data(), out.count());
  });
}

void prepare_range(const Preparation& op) {
  with_wide_type(wide_type(op.output().dtype()), [&]<class T>(T) { prepare_range_in<T>(op); });
}

// An index outside the depth leaves all its elements off.
void prepare_one_hot(const Preparation& op, int64_t axis) {
  op.need_scratch(op.input(0).count() * sizeof(int64_t));
  op.run([fill = filler(op.output()), widen = Converter(op.input(0).dtype(), DType::i64),
          around = AroundAxis(op.output().dims(), axis)](const Call& call) {
    const auto& [outer, depth, inner] = around;
    const size_t size = element_size(call.output());
    const std::byte* off = call.input(2).data();
    auto* indices = call.scratch<int64_t>();
    share_copy(call, fill, off, call.output().data());
    widen(call.input(0).data(), 1, indices, outer * inner);
    for (int64_t i = 0; i < outer * inner; ++i) {
      const int64_t hot = indices[i] < 0 ? indices[i] + depth : indices[i];
      if (hot < 0 || hot >= depth) continue;
      const int64_t offset = (i / inner * depth + hot) * inner + i % inner;
      copy_bytes(call.output().data() + offset * size, off + size, size);
    }
  });
}

void prepare_eye_like(const Preparation& op, int64_t diagonal) {
  op.run([diagonal, narrow = Converter(DType::i64, op.output().dtype())](const Call& call) {
    const Tensor y = call.output();
    const int64_t one = 1;
    std::fill_n(y.data(), y.byte_size(), std::byte{});
    for (int64_t row = 0; row < y.dim(0); ++row) {
      if (diagonal < -row || diagonal >= y.dim(1) - row) continue;
      narrow(&one, 1, y.data() + (row * y.dim(1) + row + diagonal) * element_size(y), 1);
    }
  });
}

// SplitMix64. Its streams start at hashes of their seeds, far from one another.
class RandomBits {
 public:
  explicit RandomBits(uint64_t seed) : state_(mix(seed)) {}
  uint64_t operator()() { return mix(state_ += 0x9e3779b97f4a7c15); }

 private:
  static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  uint64_t state_;
};

// Box and Muller's method, which gives two numbers at a time.
class StandardNormal {
 public:
  float operator()(RandomBits& bits) {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    const uint64_t word = bits();
    const float radius = std::sqrt(-2 * std::log(0x1p-40F * static_cast<float>((word >> 24) + 1)));
    const float angle = std::numbers::pi_v<float> * 0x1p-23F * static_cast<float>(word & 0xffffff);
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

 private:
  bool has_spare_ = false;
  float spare_ = 0;
};

// Calls `body(call, bits)`. Each run has a stream of its own, so a seed fixes the sequence of runs.
template <class Body>
Kernel seeded_kernel(Node node, Body body) {
  const uint64_t seed =
      node.has("seed") ? std::bit_cast<uint32_t>(node.real("seed")) : std::random_device()();
  return Kernel::of(
      [body, next_seed = std::make_shared<std::atomic<uint64_t>>(seed << 32)](const Call& call) {
        RandomBits bits((*next_seed)++);
        body(call, bits);
      });
}

template <class Draw>
Kernel random_kernel(Node node, Draw first_draw) {
  return seeded_kernel(node, [first_draw](const Call& call, RandomBits& bits) {
    const Tensor out = call.output();
    const Converter narrow(DType::f64, out.dtype());
    Draw draw = first_draw;
    std::array<double, 256> items;
    for (int64_t done = 0; done < out.count(); done += std::ssize(items)) {
      const int64_t count = std::min(std::ssize(items), out.count() - done);
      for (int64_t i = 0; i < count; ++i) items[i] = draw(bits);
      narrow(items.data(), 1, out.data() + done * element_size(out), count);
    }
  });
}

// With 23 bits, 1 + u stays below 2 in float32, which dropout's floor(keep + u) relies on.
Kernel compile_random_uniform(Node node) {
  return random_kernel(node, [low = node.real("low"), high = node.real("high")](auto& bits) {
    return low + (high - low) * 0x1p-23 * static_cast<double>(bits() >> 41);
  });
}

Kernel compile_random_normal(Node node) {
  return random_kernel(
      node, [mean = node.real("mean"), scale = node.real("scale"), normal = StandardNormal()](
                auto& bits) mutable { return mean + scale * normal(bits); });
}

// A draw is the first class whose running total of weights exceeds a random share of their sum.
void multinomial(const Call& call, RandomBits& bits) {
  const Tensor logits = call.input(0);
  const Tensor out = call.output();
  const Converter widen(logits.dtype(), DType::f64);
  const Converter narrow(DType::i64, out.dtype());
  std::vector<double> totals(logits.dim(1));
  std::vector<int64_t> draws(out.dim(1));
  for (int64_t row = 0; row < out.dim(0); ++row) {
    widen(logits.data() + row * totals.size() * element_size(logits), 1, totals.data(),
          std::ssize(totals));
    const double largest = *std::max_element(totals.begin(), totals.end());
    double sum = 0;
    for (double& total : totals) total = sum += std::exp(total - largest);
    require(sum > 0, "row ", row, " gives no class a probability");
    for (int64_t& draw : draws) {
      const double share = sum * 0x1p-52 * static_cast<double>(bits() >> 12);
      draw = std::upper_bound(totals.begin(), totals.end() - 1, share) - totals.begin();
    }
    narrow(draws.data(), 1, out.data() + row * draws.size() * element_size(out), std::ssize(draws));
  }
}

}  // namespace

void add_generating_kernels(KernelTable& table) {
  table["Shape"] = {compile_shape};
  table["Size"] = entry_for(prepare_size);
  table["ConstantOfShape"] = entry_for(prepare_constant_of_shape);
  table["RandomUniform"] = table["RandomUniformLike"] = {compile_random_uniform};
  table["RandomNormal"] = table["RandomNormalLike"] = {compile_random_normal};
  table["Multinomial"] = {[](Node node) { return seeded_kernel(node, multinomial); }};
  table["EyeLike"] = entry_for(prepare_eye_like, "k");
  table["Range"] = entry_for(prepare_range);
  table["OneHot"] = entry_for(prepare_one_hot, "axis");
}

}  // namespace graft::generic::basic
