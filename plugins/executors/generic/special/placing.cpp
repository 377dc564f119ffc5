// Kernels that write their input's elements to other places.
#include "basic/basic.h"
#include "common/axes.h"
#include "common/strided.h"
#include "common/window.h"
#include "network/widened.h"
#include "share.h"
#include "special/special.h"

namespace graft::generic::special {
namespace {

using basic::AroundAxis;
using basic::element_size;

// One tap of all the blocks of Col2Im, as far as it falls inside the image.
struct TapPlaces {
  TapPlaces(const WindowAxes& axes, int64_t tap) : walk(box_of(axes, tap)) {}

  int64_t from = 0;
  int64_t to = 0;
  StridedWalk<2> walk;

 private:
  StridedWalk<2> box_of(const WindowAxes& axes, int64_t tap) {
    Sizes box = Sizes::filled(axes.size(), 0);
    std::array strides{box, box};
    int64_t blocks = 1;
    int64_t pixels = 1;
    for (size_t i = axes.size(); i-- > 0; tap /= axes[i].kernel) {
      const WindowAxis& axis = axes[i];
      const int64_t shift = tap % axis.kernel * axis.dilation - axis.pad_begin;
      const int64_t first = max(ceil_div(-shift, axis.stride), 0).value();
      const int64_t last = min(ceil_div(axis.input - shift, axis.stride), axis.output).value();
      box[i] = std::max<int64_t>(last - first, 0);
      strides[0][i] = blocks;
      strides[1][i] = pixels * axis.stride;
      from += first * blocks;
      to += (first * axis.stride + shift) * pixels;
      blocks *= axis.output;
      pixels *= axis.input;
    }
    return {box, strides};
  }
};

template <class T>
void add_tap(const TapPlaces& tap, const T* blocks, T* pixels) {
  const int64_t length = tap.walk.row_length();
  const int64_t from_step = tap.walk.step(0);
  const int64_t to_step = tap.walk.step(1);
  tap.walk.for_each_row([&](const auto& offsets) {
    const T* from = blocks + tap.from + offsets[0];
    T* to = pixels + tap.to + offsets[1];
    if (from_step == 1 && to_step == 1) {
      std::transform(from, from + length, to, to, std::plus());
    } else {
      for (int64_t i = 0; i < length; ++i) to[i * to_step] += from[i * from_step];
    }
  });
}

// Whether the blocks are two pixels wide and cover each pixel once.
bool tiles_in_pairs(const WindowAxes& axes) {
  const auto tiles = [](const WindowAxis& axis) {
    return axis.stride == axis.kernel && axis.dilation == 1 && axis.pad_begin == 0 &&
           axis.input == axis.output * axis.kernel;
  };
  return std::ranges::all_of(axes, tiles) && !axes.empty() && axes.back().kernel == 2 &&
         axes.back().output > 1;
}

// Then a tap and the next fill whole rows between them, which is a shuffle of vectors.
template <class T>
void interleave_taps(const TapPlaces& tap, const T* even, const T* odd, T* __restrict pixels) {
  const int64_t length = tap.walk.row_length();
  tap.walk.for_each_row([&](const auto& offsets) {
    T* to = pixels + tap.to + offsets[1];
    for (int64_t i = 0; i < length; ++i) {
      to[2 * i] = even[offsets[0] + i];
      to[2 * i + 1] = odd[offsets[0] + i];
    }
  });
}

template <class T>
void col2im(const Window& window, const Operands& operands, const Call& call) {
  const Sizes block = listed_integers(call.input(2));
  const WindowAxes axes = window.resolve(listed_integers(call.input(1)), block);
  std::vector<TapPlaces> taps;
  for (int64_t tap = 0, count = product(block); tap < count; ++tap) taps.emplace_back(axes, tap);

  const AroundAxis y(call.output().dims(), 1);
  const int64_t blocks = call.input(0).dims()[2];
  const bool in_pairs = tiles_in_pairs(axes);
  share(call, y.outer * y.length, call.input(0).count(), [&](int64_t plane, int64_t end) {
    const T* from = operands.input(0).data<T>() + plane * std::ssize(taps) * blocks;
    for (; plane < end; ++plane) {
      T* pixels = operands.output().data<T>() + plane * y.inner;
      if (in_pairs) {
        for (size_t tap = 0; tap < taps.size(); tap += 2, from += 2 * blocks)
          interleave_taps(taps[tap], from, from + blocks, pixels);
      } else {
        std::fill_n(pixels, y.inner, T{});
        for (const TapPlaces& tap : taps) add_tap(tap, std::exchange(from, from + blocks), pixels);
      }
    }
  });
}

Kernel compile_col2im(Node node) {
  return Kernel::of([window = Window(node)](const Call& call) {
    const auto run = [&]<class T>(T, const Operands& wide) { col2im<T>(window, wide, call); };
    if (is_integer(call.input(0).dtype())) return network::run_as<uint64_t>(call, run);
    network::run_as_float(call, run);
  });
}

// The indices count in the shape that the window implies, which a stated shape pads at the end.
void max_unpool(const Call& call) {
  const Tensor x = call.input(0);
  const Tensor y = call.output();
  const int64_t count = y.count();
  std::fill_n(y.data(), y.byte_size(), std::byte{});
  with_element_size(element_size(x), [&]<class Element>(Element) {
    const Element* from = x.data<Element>();
    auto* to = y.data<Element>();
    for (const int64_t index : call.input(1).span<int64_t>()) {
      if (index < 0 || index >= count) fail("index ", index, " is outside shape ", y.shape());
      to[index] = *from++;
    }
  });
}

void reverse_sequence(const Call& call, int64_t time_axis) {
  const Tensor x = call.input(0);
  const Sizes strides = strides_of(x.shape());
  const size_t bytes = strides[1] * element_size(x);
  const int64_t steps = x.dim(time_axis);
  const size_t time_stride = strides[time_axis] * element_size(x);
  const size_t batch_stride = strides[1 - time_axis] * element_size(x);
  for (int64_t batch = 0; batch < call.input(1).count(); ++batch) {
    const auto length = call.input(1).at<int64_t>(batch);
    require(length >= 0 && length <= steps, "a length of ", length, " does not fit in ", steps);
    const std::byte* from = x.data() + batch * batch_stride;
    std::byte* to = call.output().data() + batch * batch_stride;
    for (int64_t t = 0; t < steps; ++t)
      copy_bytes(to + t * time_stride, from + (t < length ? length - 1 - t : t) * time_stride,
                 bytes);
  }
}

Kernel compile_reverse_sequence(Node node) {
  return Kernel::of(
      [axis = node.integer("time_axis")](const Call& call) { reverse_sequence(call, axis); });
}

void tensor_scatter(const Call& call, int64_t axis, bool is_circular) {
  const Tensor y = call.output();
  if (y.data() != call.input(0).data()) copy_bytes(y.data(), call.input(0).data(), y.byte_size());
  const auto [rows, room, inner] = AroundAxis(y.dims(), axis);
  const int64_t count = call.input(1).dim(axis);
  const size_t bytes = inner * element_size(y);
  for (int64_t row = 0; row < rows; ++row) {
    int64_t start = call.input(2) ? call.input(2).at<int64_t>(row / (rows / y.dim(0))) : 0;
    if (is_circular) start = (start % room + room) % room;
    require(is_circular || (start >= 0 && start <= room - count), "an update of ", count, " at ",
            start, " does not fit in a cache of ", room);
    const int64_t before_end = std::min(count, room - start);
    const std::byte* update = call.input(1).data() + row * count * bytes;
    std::byte* cache = y.data() + row * room * bytes;
    copy_bytes(cache + start * bytes, update, before_end * bytes);
    copy_bytes(cache, update + before_end * bytes, (count - before_end) * bytes);
  }
}

Kernel compile_tensor_scatter(Node node) {
  return {[axis = node.integer("axis"), is_circular = node.text("mode") == "circular",
           is_distinct = node.input(0) != node.input(1)](const Preparation& op) {
    if (is_distinct) op.may_overwrite(0, 0);
    op.run([=](const Call& call) { tensor_scatter(call, axis, is_circular); });
  }};
}

}  // namespace

void add_placing_kernels(KernelTable& table) {
  table["Col2Im"] = {compile_col2im};
  table["MaxUnpool"] = {[](Node) { return Kernel::of(max_unpool); }};
  table["ReverseSequence"] = {compile_reverse_sequence};
  table["TensorScatter"] = {compile_tensor_scatter};
}

}  // namespace graft::generic::special
