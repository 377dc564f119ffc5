// Comparisons, operations on bits, and Where.
#include <cmath>

#include "basic/map.h"

namespace graft::generic::basic {
namespace {

// For any element type. `visit(call)` gives a function of an output element's index and the
// offsets of its N broadcast inputs.
template <size_t N, class Visit>
void prepare_visits(const Preparation& op, Visit visit) {
  std::array<Sizes, N> strides;
  for (size_t n = 0; n < N; ++n)
    strides[n] = broadcast_strides(op.input(n).dims(), op.output().rank());
  op.run([visit, walk = StridedWalk<N>(op.output().shape(), strides)](const Call& call) {
    const auto visit_element = visit(call);
    share(call, call.output().count(), call.output().count(), [&](int64_t begin, int64_t end) {
      walk.for_each_piece(begin, end, [&](auto at, int64_t first, int64_t count) {
        for (int64_t i = first; i < first + count; ++i) {
          visit_element(i, at);
          for (size_t n = 0; n < N; ++n) at[n] += walk.step(n);
        }
      });
    });
  });
}

void prepare_where(const Preparation& op) {
  with_element_size(element_size(op.output()), [&]<class Element>(Element) {
    prepare_visits<3>(op, [](const Call& call) {
      return
          [condition = call.input(0).data<uint8_t>(), a = call.input(1).data<Element>(),
           b = call.input(2).data<Element>(), out = call.output().data<Element>()](
              int64_t i, const auto& at) { out[i] = condition[at[0]] != 0 ? a[at[1]] : b[at[2]]; };
    });
  });
}

void prepare_equal(const Preparation& op) {
  const DType dtype = op.input(0).dtype();
  if (dtype != DType::string) return prepare_map(op, on_numbers(std::equal_to())(dtype));
  prepare_visits<2>(op, [](const Call& call) {
    return [a = call.input(0).data<GraftString>(), b = call.input(1).data<GraftString>(),
            out = call.output().data<bool>()](int64_t i, const auto& at) {
      out[i] = std::string_view(a[at[0]].data, a[at[0]].size) ==
               std::string_view(b[at[1]].data, b[at[1]].size);
    };
  });
}

Kernel compile_is_inf(Node node) {
  const Formula is_inf = on_floats([](auto x, auto negative, auto positive) {
    return std::isinf(x) && (x < 0 ? negative : positive) != 0;
  });
  return map_kernel(is_inf, {static_cast<float>(node.flag("detect_negative")),
                             static_cast<float>(node.flag("detect_positive"))});
}

// A negative distance is as far as any that leaves no bit, except for copies of the sign.
Kernel compile_bit_shift(Node node) {
  if (node.text("direction") == "LEFT")
    return map_kernel(on_bits([](uint64_t x, uint64_t by) { return by < 64 ? x << by : 0; }));
  return map_kernel([](DType dtype) {
    constexpr auto logical = [](uint64_t x, uint64_t by) { return by < 64 ? x >> by : 0; };
    constexpr auto arithmetic = [](int64_t x, uint64_t by) { return x >> (by < 64 ? by : 63); };
    return is_unsigned(dtype) ? function_of<decltype(logical), uint64_t>()
                              : function_of<decltype(arithmetic), int64_t>();
  });
}

}  // namespace

void add_logic_kernels(KernelTable& table) {
  table["Equal"] = entry_for(prepare_equal);
  table["Less"] = map_entry(on_numbers(std::less()));
  table["LessOrEqual"] = map_entry(on_numbers(std::less_equal()));
  table["Greater"] = map_entry(on_numbers(std::greater()));
  table["GreaterOrEqual"] = map_entry(on_numbers(std::greater_equal()));
  table["IsNaN"] = map_entry(on_floats([](auto x) { return std::isnan(x); }));
  table["IsInf"] = {compile_is_inf};
  table["And"] = map_entry(on_bools([](uint8_t a, uint8_t b) { return std::min(a, b) != 0; }));
  table["Or"] = map_entry(on_bools([](uint8_t a, uint8_t b) { return (a | b) != 0; }));
  table["Xor"] = map_entry(on_bools([](uint8_t a, uint8_t b) { return (a == 0) != (b == 0); }));
  table["Not"] = map_entry(on_bools(std::logical_not()));
  table["BitwiseAnd"] = map_entry(on_bits(std::bit_and()));
  table["BitwiseOr"] = map_entry(on_bits(std::bit_or()));
  table["BitwiseXor"] = map_entry(on_bits(std::bit_xor()));
  table["BitwiseNot"] = map_entry(on_bits(std::bit_not()));
  table["BitShift"] = {compile_bit_shift};
  table["Where"] = entry_for(prepare_where);
}

}  // namespace graft::generic::basic
