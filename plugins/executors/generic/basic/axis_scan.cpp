// Kernels that run along one axis: ArgMax, ArgMin, CumSum, CumProd and LogCumSumExp.
#include "basic/basic.h"
#include "basic/formulas.h"
#include "common/convert.h"
#include "network/widened.h"
#include "share.h"

namespace graft::generic::basic {
namespace {

// The elements along the axis at one position on the others, forwards or backwards.
struct Line {
  Line(const AroundAxis& around, int64_t index, bool backwards)
      : first(index / around.inner * around.length * around.inner + index % around.inner +
              (backwards ? (around.length - 1) * around.inner : 0)),
        step(backwards ? -around.inner : around.inner),
        length(around.length) {}

  int64_t first;
  int64_t step;
  int64_t length;
};

// The first element that none beats; as in NumPy, a NaN beats all.
template <class Yields, class T>
int64_t find_extreme(const T* data, Line line) {
  constexpr int64_t block = 32;
  const T* x = data + line.first;
  int64_t found = 0;
  T best = x[0];
  for (int64_t first = 0; first < line.length; first += block) {
    // Few blocks hold a new best, and vectors can tell which.
    if (line.step == 1 && first + block <= line.length) {
      int yielding = 0;
#pragma GCC unroll 1
      for (int64_t i = first; i < first + block; ++i) yielding += Yields()(x[i], best) ? 1 : 0;
      if (yielding == block) continue;
    }
    for (int64_t i = first; i < std::min(first + block, line.length); ++i) {
      const T item = x[i * line.step];
      if (std::isnan(item)) return i;
      found = Yields()(item, best) ? found : i;
      best = Yields()(item, best) ? best : item;
    }
  }
  return found;
}

// The same for up to `most_lines` lines at once, which start `spacing` apart, a row at a time.
constexpr int64_t most_lines = 256;
template <class Yields, class T>
void find_extremes(const T* data, Line line, int64_t width, auto spacing, int64_t* out) {
  const T* row = data + line.first;
  std::array<T, most_lines> best;
  std::array<int32_t, most_lines> found{};
  for (int64_t j = 0; j < width; ++j) best[j] = row[j * spacing];
  for (int32_t i = 1; i < line.length; ++i) {
    row += line.step;
    for (int64_t j = 0; j < width; ++j) {
      const T item = row[j * spacing];
      const T held = best[j];
      const bool stays = Yields()(item, held) || std::isnan(held);
      found[j] = stays ? found[j] : i;
      best[j] = stays ? held : item;
    }
  }
  std::copy_n(found.begin(), width, out);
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
    share(call, call.output().count(), call.input(0).count(), [&](int64_t begin, int64_t end) {
      const bool by_rows = around.inner >= 4 && around.length <= INT32_MAX;
      const bool is_short = around.inner == 1 && around.length <= 16;
      for (int64_t i = begin, width = 1; i < end; i += width) {
        const Line line(around, i, selects_last);
        if (by_rows) {
          width = std::min({most_lines, end - i, around.inner - i % around.inner});
          find_extremes<Yields>(data, line, width, std::integral_constant<int64_t, 1>(), out + i);
        } else if (is_short) {
          width = std::min(most_lines, end - i);
          find_extremes<Yields>(data, line, width, around.length, out + i);
        } else {
          out[i] = find_extreme<Yields>(data, line);
        }
      }
      if (!selects_last) return;
      for (int64_t i = begin; i < end; ++i) out[i] = around.length - 1 - out[i];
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
  bool exclusive = false;
  bool reverse = false;
};

// One line, whose total stays in a register. A float's is a double.
template <class T, class Combine>
void accumulate_line(const T* x, T* y, Line line, bool exclusive, T start, Combine combine) {
  std::conditional_t<std::is_integral_v<T>, T, double> total = start;
  for (int64_t i = 0, at = line.first; i < line.length; ++i, at += line.step) {
    const auto before = std::exchange(total, combine(total, decltype(total){x[at]}));
    y[at] = static_cast<T>(exclusive ? before : total);
  }
}

// `width` neighbouring lines at once, each row from the one before it.
template <class T, class Combine>
void accumulate_rows(const T* x, T* y, Line line, int64_t width, bool exclusive, T start,
                     Combine combine) {
  x += line.first;
  y += line.first;
  exclusive ? std::fill_n(y, width, start) : std::copy_n(x, width, y);
  for (int64_t i = 1; i < line.length; ++i, x += line.step, y += line.step)
    std::transform(y, y + width, exclusive ? x : x + line.step, y + line.step, combine);
}

template <class T, class Combine>
void accumulate(const Operands& call, const AroundAxis& around, Accumulation how, T start,
                Combine combine) {
  const T* x = call.input(0).data<T>();
  T* y = call.output().data<T>();
  for (int64_t slab = 0; slab < around.outer; ++slab) {
    const Line line(around, slab * around.inner, how.reverse);
    if (around.inner == 1) {
      accumulate_line(x, y, line, how.exclusive, start, combine);
    } else {
      accumulate_rows(x, y, line, around.inner, how.exclusive, start, combine);
    }
  }
}

Kernel compile_cumulative(Node node) {
  const Accumulation how{node.flag("exclusive"), node.flag("reverse")};
  return prepared_by([how, multiplies = node.is("CumProd")](const Preparation& op) {
    op.run([=, around =
                   AroundAxis(op.input(0).dims(), op.input(1).item<int64_t>())](const Call& call) {
      const auto body = [&]<class T>(T, const Operands& wide) {
        multiplies ? accumulate<T>(wide, around, how, 1, multiply)
                   : accumulate<T>(wide, around, how, 0, add);
      };
      if (is_float(call.output().dtype())) return network::run_as_float(call, body);
      network::run_as<int64_t>(call, body);
    });
  });
}

// log(e^a + e^b), in a form that cannot overflow.
constexpr auto add_logarithms = []<class T>(T a, T b) {
  const T larger = maximum(a, b);
  return std::isfinite(larger) ? larger + std::log1p(std::exp(-std::abs(a - b))) : larger;
};

void prepare_log_cum_sum_exp(const Preparation& op, int64_t axis) {
  op.run([around = AroundAxis(op.input(0).dims(), axis)](const Call& call) {
    network::run_as_float(call, [&]<class T>(T, const Operands& wide) {
      accumulate(wide, around, {}, -std::numeric_limits<T>::infinity(), add_logarithms);
    });
  });
}

}  // namespace

void add_axis_scan_kernels(KernelTable& table) {
  table["ArgMax"] = {compile_extreme<std::less_equal<>>};
  table["ArgMin"] = {compile_extreme<std::greater_equal<>>};
  table["CumSum"] = table["CumProd"] = {compile_cumulative};
  table["LogCumSumExp"] = entry_for(prepare_log_cum_sum_exp, "axis");
}

}  // namespace graft::generic::basic
