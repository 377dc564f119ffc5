// Kernels that run along one axis: ArgMax, ArgMin, CumSum and CumProd.
#include "basic/basic.h"
#include "basic/formulas.h"
#include "common/convert.h"

namespace graft::generic::basic {
namespace {

// The elements along the axis at one position on the others, forwards or backwards.
struct Line {
  int64_t first;
  int64_t step;
  int64_t length;
};

template <class Visit>
void for_each_line(const AroundAxis& around, bool backwards, const Visit& visit) {
  const auto [outer, length, inner] = around;
  const int64_t start = backwards ? (length - 1) * inner : 0;
  for (int64_t i = 0; i < outer; ++i)
    for (int64_t j = 0; j < inner; ++j)
      visit(Line{i * length * inner + start + j, backwards ? -inner : inner, length});
}

// The first element that none beats; as in NumPy, a NaN beats all.
template <class Yields, class T>
int64_t find_extreme(const T* data, Line line) {
  const T* x = data + line.first;
  int64_t found = 0;
  T best = x[0];
  for (int64_t i = 0; i < line.length; ++i) {
    if (Yields()(x[i * line.step], best)) [[likely]]
      continue;
    found = i;
    best = x[i * line.step];
    if (std::isnan(best)) break;
  }
  return found;
}

template <class Yields, class T>
void prepare_extreme(const Preparation& op, int64_t axis, bool selects_last) {
  const Tensor in = op.input(0);
  const bool widens = in.dtype() != dtype_of<T>;
  if (widens) op.need_scratch(in.count() * sizeof(T));
  op.run([widens, selects_last, widen = Converter(in.dtype(), dtype_of<T>),
          around = AroundAxis(in.dims(), axis)](const Call& call) {
    if (widens) widen(call.input(0).data(), 1, call.scratch(), call.input(0).count());
    const T* data = widens ? call.scratch<T>() : call.input(0).data<T>();
    auto* out = call.output().data<int64_t>();
    for_each_line(around, selects_last, [&](Line line) {
      const int64_t found = find_extreme<Yields>(data, line);
      *out++ = selects_last ? line.length - 1 - found : found;
    });
  });
}

template <class Yields>
Kernel compile_extreme(Node node) {
  const int64_t axis = node.integer("axis");
  return prepared_by([axis, last = node.flag("select_last_index")](const Preparation& op) {
    with_wide_type(wide_type(op.input(0).dtype()),
                   [&]<class T>(T) { prepare_extreme<Yields, T>(op, axis, last); });
  });
}

struct Accumulation {
  bool multiplies;
  bool exclusive;
  bool reverse;
};

template <class T>
void accumulate(T* data, Line line, Accumulation how) {
  T total = how.multiplies ? 1 : 0;
  for (int64_t i = 0; i < line.length; ++i) {
    T& x = data[line.first + i * line.step];
    const T before = total;
    total = how.multiplies ? multiply(total, x) : add(total, x);
    x = how.exclusive ? before : total;
  }
}

template <class T>
void prepare_cumulative(const Preparation& op, Accumulation how) {
  const Tensor in = op.input(0);
  op.need_scratch(in.count() * sizeof(T));
  op.run([how, widen = Converter(in.dtype(), dtype_of<T>),
          narrow = Converter(dtype_of<T>, in.dtype()),
          around = AroundAxis(in.dims(), op.input(1).item<int64_t>())](const Call& call) {
    T* data = call.scratch<T>();
    widen(call.input(0).data(), 1, data, call.output().count());
    for_each_line(around, how.reverse, [&](Line line) { accumulate(data, line, how); });
    narrow(data, 1, call.output().data(), call.output().count());
  });
}

Kernel compile_cumulative(Node node) {
  const Accumulation how{node.is("CumProd"), node.flag("exclusive"), node.flag("reverse")};
  return prepared_by([how](const Preparation& op) {
    if (is_float(op.input(0).dtype())) return prepare_cumulative<double>(op, how);
    prepare_cumulative<uint64_t>(op, how);
  });
}

}  // namespace

void add_axis_scan_kernels(KernelTable& table) {
  table["ArgMax"] = {compile_extreme<std::less_equal<>>};
  table["ArgMin"] = {compile_extreme<std::greater_equal<>>};
  table["CumSum"] = table["CumProd"] = {compile_cumulative};
}

}  // namespace graft::generic::basic
