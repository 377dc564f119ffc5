// The Reduce ops. They read the input once, in order, into accumulators of up to 64 bits.
#include <limits>
#include <numeric>

#include "basic/basic.h"
#include "basic/formulas.h"
#include "common/axes.h"
#include "common/convert.h"
#include "common/strided.h"
#include "common/wide_vectors.h"
#include "share.h"

namespace graft::generic::basic {
namespace {

// A reducer says how a total starts, what term an element gives, how terms combine, and how it
// ends. Unless it is `exact`, it takes integers as doubles.
struct Sum {
  static constexpr bool exact = true;
  template <class T>
  static T start(DType /*dtype*/) {
    return 0;
  }
  static auto term(auto x) { return x; }
  static auto combine(auto total, auto x) { return add(total, x); }
  static auto finish(auto total, int64_t /*count*/) { return total; }
};

struct Mean : Sum {
  template <class T>
  static T finish(T total, int64_t count) {
    return std::is_integral_v<T> && count == 0 ? 0 : total / static_cast<T>(count);
  }
};

struct L1 : Sum {
  static auto term(auto x) { return absolute(x); }
};

struct SumSquare : Sum {
  static auto term(auto x) { return multiply(x, x); }
};

struct L2 : SumSquare {
  static constexpr bool exact = false;
  static double finish(double total, int64_t /*count*/) { return std::sqrt(total); }
};

struct LogSum : Sum {
  static constexpr bool exact = false;
  static double finish(double total, int64_t /*count*/) { return std::log(total); }
};

struct Product : Sum {
  template <class T>
  static T start(DType /*dtype*/) {
    return 1;
  }
  static auto combine(auto total, auto x) { return multiply(total, x); }
};

struct Min : Sum {
  // The type's highest value.
  template <class T>
  static T start(DType dtype) {
    if (std::is_floating_point_v<T>) return std::numeric_limits<T>::infinity();
    if (dtype == DType::boolean) return 1;
    return static_cast<T>(~uint64_t{0} >> (64 - bit_width(dtype) + (is_unsigned(dtype) ? 0 : 1)));
  }
  static auto combine(auto total, auto x) { return minimum(total, x); }
};

struct Max : Sum {
  template <class T>
  static T start(DType dtype) {
    return is_unsigned(dtype) || dtype == DType::boolean ? 0 : -Min::start<T>(dtype) - 1;
  }
  static auto combine(auto total, auto x) { return maximum(total, x); }
};

template <class Reducer>
constexpr bool is_extreme = std::is_same_v<Reducer, Min> || std::is_same_v<Reducer, Max>;

struct LogSumExp : Sum {
  static constexpr bool exact = false;
  template <class T>
  static T start(DType /*dtype*/) {
    return -std::numeric_limits<T>::infinity();
  }
  // log(e^total + e^x), in a form that cannot overflow.
  static double combine(double total, double x) {
    const double larger = maximum(total, x);
    return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::abs(total - x)));
  }
};

// A reducer in one type, so that the code around it need not be a template.
struct Accumulator {
  DType dtype;
  void (*start)(void* totals, int64_t count, DType input);
  // `step` is 0 where the elements share a total, and otherwise 1.
  void (*take)(void* totals, int64_t step, const void* elements, int64_t count);
  void (*finish)(void* totals, int64_t count, int64_t elements_each);
};

template <class Reducer, class T>
void take_row(T* total, int64_t step, const T* x, int64_t count) {
  const auto term = [](T element) { return Reducer::term(element); };
  const auto combine = [](T a, T b) { return Reducer::combine(a, b); };
  const auto take_each = [=](T* into, const T* from, int64_t length) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < length; ++i) into[i] = combine(into[i], term(from[i]));
  };
  if (step != 0) return take_each(total, x, count);
  // A long row folds into several totals first, which makes it a loop for vectors too.
  constexpr int64_t width = 32;
  if (count >= 2 * width) {
    std::array<T, width> parts;
    std::transform(x, x + width, parts.begin(), term);
    for (x += width, count -= width; count >= width; x += width, count -= width)
      take_each(parts.data(), x, width);
#pragma GCC unroll 5
    for (int64_t half = width / 2; half > 0; half /= 2)
      for (int64_t i = 0; i < half; ++i) parts[i] = combine(parts[i], parts[half + i]);
    *total = combine(*total, parts[0]);
  }
  *total = std::transform_reduce(x, x + count, *total, combine, term);
}

template <class Reducer, class T>
constexpr Accumulator accumulator{
    dtype_of<T>,
    [](void* totals, int64_t count, DType input) {
      std::fill_n(static_cast<T*>(totals), count, Reducer::template start<T>(input));
    },
    [](void* totals, int64_t step, const void* elements, int64_t count) {
      const auto loop = [=] {
        take_row<Reducer>(static_cast<T*>(totals), step, static_cast<const T*>(elements), count);
      };
      if constexpr (is_extreme<Reducer>) return in_wide_vectors(loop);
      loop();
    },
    [](void* totals, int64_t count, int64_t elements_each) {
      for (T& total : std::span(static_cast<T*>(totals), count))
        total = Reducer::finish(total, elements_each);
    }};

template <class Reducer>
const Accumulator& accumulator_for(DType dtype) {
  if constexpr (is_extreme<Reducer>) {
    if (dtype == DType::i32) return accumulator<Reducer, int32_t>;
  }
  if constexpr (Reducer::exact) {
    if (dtype == DType::u64) return accumulator<Reducer, uint64_t>;
    if (!is_float(dtype)) return accumulator<Reducer, int64_t>;
  }
  return accumulator<Reducer, double>;
}

void prepare_reduce(const Preparation& op, AxisSet axes, const Accumulator& totals) {
  const Tensor in = op.input(0);
  Sizes kept = in.shape();
  for (size_t i = 0; i < kept.size(); ++i)
    if (axes[i]) kept[i] = 1;

  op.need_scratch(op.output().count() * sizeof(uint64_t));
  op.run([totals, walk = StridedWalk<1>(in.shape(), {broadcast_strides(kept, kept.size())}),
          widen = Converter(in.dtype(), totals.dtype), narrow = Converter(totals.dtype, in.dtype()),
          size = element_size(in), each = in.count() / op.output().count()](const Call& call) {
    const Tensor out = call.output();
    auto* scratch = call.scratch<std::byte>();
    const auto take = [&](const auto& at, int64_t first, int64_t length) {
      std::array<uint64_t, 1024> block;
      for (int64_t done = 0; done < length; done += std::ssize(block)) {
        const int64_t count = std::min(std::ssize(block), length - done);
        const void* wide = call.input(0).data() + (first + done) * size;
        if (out.dtype() != totals.dtype)
          widen(std::exchange(wide, block.data()), 1, block.data(), count);
        totals.take(scratch + (at[0] + done * walk.step(0)) * size_of(totals.dtype), walk.step(0),
                    wide, count);
      }
    };
    totals.start(scratch, out.count(), out.dtype());
    // Slabs along the outermost axis have totals of their own, if that axis is kept.
    const auto axes = walk.axes();
    const int64_t slabs = axes.empty() || axes.back().strides[0] == 0 ? 1 : axes.back().size;
    const int64_t elements = call.input(0).count();
    share(call, slabs, elements, [&, slab = elements / slabs](int64_t begin, int64_t end) {
      walk.for_each_piece(begin * slab, end * slab, take);
    });
    totals.finish(scratch, out.count(), each);
    narrow(scratch, 1, out.data(), out.count());
  });
}

KernelEntry reduce_entry(const Accumulator& (*choose)(DType)) {
  return {[choose](Node node) {
    return prepared_by([choose, noop = node.flag("noop_with_empty_axes")](const Preparation& op) {
      const AxisSet axes = reduced_axes(listed_integers(op.input(1)), noop, op.input(0).rank());
      prepare_reduce(op, axes, choose(op.input(0).dtype()));
    });
  }};
}

}  // namespace

void add_reduction_kernels(KernelTable& table) {
  table["ReduceSum"] = reduce_entry(accumulator_for<Sum>);
  table["ReduceMean"] = reduce_entry(accumulator_for<Mean>);
  table["ReduceL1"] = reduce_entry(accumulator_for<L1>);
  table["ReduceL2"] = reduce_entry(accumulator_for<L2>);
  table["ReduceSumSquare"] = reduce_entry(accumulator_for<SumSquare>);
  table["ReduceLogSum"] = reduce_entry(accumulator_for<LogSum>);
  table["ReduceLogSumExp"] = reduce_entry(accumulator_for<LogSumExp>);
  table["ReduceProd"] = reduce_entry(accumulator_for<Product>);
  table["ReduceMin"] = reduce_entry(accumulator_for<Min>);
  table["ReduceMax"] = reduce_entry(accumulator_for<Max>);
}

}  // namespace graft::generic::basic
