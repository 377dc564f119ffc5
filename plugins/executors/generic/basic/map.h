// Applies a function to each element of one or two broadcast operands. Functions exist for the
// wide types, int32 and bool; other types pass through them a block at a time.
#pragma once

#include "basic/basic.h"
#include "common/convert.h"
#include "common/strided.h"
#include "common/wide_vectors.h"
#include "share.h"

namespace graft::generic::basic {

using Coefficients = std::array<float, 2>;

// On dense blocks. A unary one ignores `b`.
struct Function {
  void (*apply)(const void* a, const void* b, void* out, int64_t count, Coefficients);
  DType argument;
  DType result;
  Coefficients coefficients{};
};

// One formula, in the wide type that suits the given element type.
using Formula = Function (*)(DType);

// `F` takes (a, b), (x), or (x, alpha, beta).
template <class F, class T>
Function function_of() {
  constexpr auto element = [](const T* a, const T* b, int64_t i, Coefficients c) {
    if constexpr (std::is_invocable_v<F, T, T>) {
      return F()(a[i], b[i]);
    } else if constexpr (std::is_invocable_v<F, T>) {
      return F()(a[i]);
    } else {
      return F()(a[i], static_cast<T>(c[0]), static_cast<T>(c[1]));
    }
  };
  using Element = decltype(element);
  using Returned = decltype(element(nullptr, nullptr, 0, {}));
  using Result = std::conditional_t<std::is_same_v<Returned, bool>, bool, T>;
  return {[](const void* a, const void* b, void* out, int64_t count, Coefficients c) {
            const auto loop = [=] {
              for (int64_t i = 0; i < count; ++i) {
                static_cast<Result*>(out)[i] = static_cast<Result>(
                    Element()(static_cast<const T*>(a), static_cast<const T*>(b), i, c));
              }
            };
            if constexpr (std::is_integral_v<T> || sizeof(T) == 8 * sizeof(Result))
              return in_wide_vectors(loop);
            loop();
          },
          dtype_of<T>, dtype_of<Result>};
}

template <class F>
constexpr Formula on_numbers(F /*formula*/) {
  return [](DType dtype) {
    if (dtype == DType::i32) return function_of<F, int32_t>();
    return with_wide_type(wide_type(dtype), []<class T>(T) { return function_of<F, T>(); });
  };
}

// Takes integers as doubles.
template <class F>
constexpr Formula on_floats(F /*formula*/) {
  return [](DType dtype) {
    return wide_type(dtype) == DType::f32 ? function_of<F, float>() : function_of<F, double>();
  };
}

// For integers, where the sign makes no difference.
template <class F>
constexpr Formula on_bits(F /*formula*/) {
  return [](DType) { return function_of<F, uint64_t>(); };
}

// The formula sees bytes, of which any but zero is true.
template <class F>
constexpr Formula on_bools(F /*formula*/) {
  return [](DType) {
    return Function{function_of<F, uint8_t>().apply, DType::boolean, DType::boolean};
  };
}

class Map {
 public:
  struct Operand {
    Operand(DType dtype, Ints dims) : dtype(dtype), dims(dims) {}
    Operand(Tensor tensor) : Operand(tensor.dtype(), tensor.dims()) {}

    DType dtype;
    Ints dims;
  };

  // A unary function has no `b`.
  Map(const Function& function, Operand a, std::optional<Operand> b, Operand out);

  // `out` may be an operand that has its type and shape.
  void operator()(const std::byte* a, const std::byte* b, std::byte* out) const {
    if (!is_one_block_) return apply_by_blocks({a, b}, out, 0, count_);
    function_.apply(a, b, out, count_, function_.coefficients);
  }
  // The same on the call's threads, into its output.
  void operator()(const std::byte* a, const std::byte* b, const Call& call) const {
    std::byte* out = call.output().data();
    if (!pays_to_share(call, count_)) return (*this)(a, b, out);
    run_on_threads(call, count_,
                   [&](int64_t first, int64_t last) { apply_by_blocks({a, b}, out, first, last); });
  }

 private:
  struct Port {
    int64_t element_size = 0;
    std::optional<Converter> converter;  // None where the function uses the tensor itself.
  };

  void apply_by_blocks(const std::array<const std::byte*, 2>& operands, std::byte* out,
                       int64_t begin, int64_t end) const;

  Function function_;
  StridedWalk<2> walk_;
  int64_t count_;
  std::array<Port, 2> inputs_;
  Port output_;
  bool is_one_block_;
};

// Output 0 is `function` of input 0, and of input 1 if there is one.
void prepare_map(const Preparation& op, const Function& function);

// The formula is chosen by the type of input 0.
Kernel map_kernel(Formula formula, Coefficients coefficients = {});
KernelEntry map_entry(Formula formula);

}  // namespace graft::generic::basic
