#include "common/boxes.h"

#include <limits>
#include <numeric>

#include "common/attribute_source.h"
#include "common/axes.h"

namespace graft {
namespace {

// By the tensor's own axes, however it lies.
Sizes strides_in_memory(Tensor tensor, bool is_channels_last) {
  Sizes shape = tensor.shape();
  if (!is_channels_last) return strides_of(shape);
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Sizes strides = strides_of(shape);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

// A copy that writes its target in the order of memory.
StridedCopy ordered_copy(const Sizes& box, const Strided& from, const Strided& to, Tensor like) {
  Sizes order = Sizes::filled(box.size(), 0);
  std::ranges::iota(order, 0);
  std::ranges::sort(order, std::greater(),
                    [&](int64_t axis) { return std::abs(to.strides[axis]); });
  return {permute(box, order),
          {permute(from.strides, order), from.offset},
          {permute(to.strides, order), to.offset},
          size_of(like.dtype())};
}

void prepare_slice(const Preparation& op, Strided from, const Strided& to) {
  const SliceWindow window = slice_window(op);
  for (size_t i = 0; i < from.strides.size(); ++i) {
    from.offset += window.first[i].value() * from.strides[i];
    from.strides[i] *= window.steps[i];
  }
  prepare_copy(op, ordered_copy(op.output().shape(), from, to, op.output()));
}

// DepthToSpace and SpaceToDepth copy one box in opposite directions. Its axes are those of the deep
// image, with the channels split into the wide image's, and the row and column within a block.
struct Blocks {
  void operator()(const Preparation& op, const Strided& from, const Strided& to) const {
    const Ints dims = (to_space ? op.input(0) : op.output()).dims();
    const int64_t channels = (to_space ? op.output() : op.input(0)).dim(1);
    const Sizes& d = (to_space ? from : to).strides;
    const Sizes& w = (to_space ? to : from).strides;
    const int64_t channel = channels_lead ? d[1] * side * side : d[1];
    const int64_t column = channels_lead ? d[1] : d[1] * channels;
    const Strided deep{{d[0], channel, column * side, column, d[2], d[3]}};
    const Strided wide{{w[0], w[1], w[2], w[3], w[2] * side, w[3] * side}};
    prepare_copy(op, ordered_copy({dims[0], channels, side, side, dims[2], dims[3]},
                                  to_space ? deep : wide, to_space ? wide : deep, op.output()));
  }

  int64_t side;
  bool to_space;
  bool channels_lead;
};

enum class Mode : uint8_t { constant, edge, reflect, wrap };

// The part of the output that is written so far, and the copies that widen it.
class FilledBox {
 public:
  FilledBox(const Sizes& sizes, const Strided& place, Mode mode, Tensor output)
      : sizes_(sizes), place_(place), mode_(mode), output_(output) {}

  // `direction` is 1 at the axis's end and -1 at its start. `original` is the unpadded length.
  void widen(size_t axis, int64_t direction, int64_t margin, int64_t original) {
    const int64_t outwards = direction * place_.strides[axis];
    while (margin > 0) {
      const int64_t length = sizes_[axis];
      const int64_t edge = place_.offset + (direction > 0 ? (length - 1) * outwards : 0);
      const auto [reach, depth, step] = source(length, original);

      Sizes box = sizes_;
      box[axis] = std::min(margin, reach);
      Strided from{place_.strides, edge - depth * outwards};
      Strided to{place_.strides, edge + outwards};
      from.strides[axis] = step * outwards;
      to.strides[axis] = outwards;
      if (mode_ == Mode::constant) from = {Sizes::filled(box.size(), 0)};
      copies_.push_back(ordered_copy(box, from, to, output_));

      margin -= box[axis];
      sizes_[axis] += box[axis];
      if (direction < 0) place_.offset += box[axis] * outwards;
    }
  }

  // They read the padding value in constant mode, and otherwise the output.
  const std::vector<StridedCopy>& copies() const { return copies_; }

 private:
  // The next `reach` elements past the edge are those from `depth` within it, `step` apart.
  struct Source {
    int64_t reach;
    int64_t depth;
    int64_t step;
  };

  // A reach of whole periods keeps the pattern in phase, and doubles the length each time.
  Source source(int64_t length, int64_t original) const {
    if (mode_ == Mode::wrap) {
      const int64_t reach = length / original * original;
      return {reach, reach - 1, 1};
    }
    if (mode_ == Mode::reflect && original > 1)
      return {(length - 1) / (original - 1) * (original - 1), 1, -1};
    return {std::numeric_limits<int64_t>::max(), 0, 0};
  }

  Sizes sizes_;
  Strided place_;
  Mode mode_;
  Tensor output_;
  std::vector<StridedCopy> copies_;
};

// Copies the input into the middle of the output, then widens that box one axis at a time.
void prepare_pad(const Preparation& op, Strided from, Strided to, Mode mode) {
  const Sizes in = op.input(0).shape();
  const std::vector<int64_t> pads = op.input(1).to_vector<int64_t>();
  const Margins margins = pad_margins(in.size(), std::vector<Dim>(pads.begin(), pads.end()),
                                      listed_integers(op.input(3)));
  Sizes before = sizes_of(margins.before);
  Sizes after = sizes_of(margins.after);

  Sizes kept = in;
  for (size_t i = 0; i < in.size(); ++i) {
    kept[i] += std::min<int64_t>(before[i], 0) + std::min<int64_t>(after[i], 0);
    if (kept[i] < 0) {  // The cropping goes on into the other end's padding.
      kept[i] = before[i] = 0;
      after[i] = op.output().dim(static_cast<int64_t>(i));
    }
    from.offset += std::max<int64_t>(-before[i], 0) * from.strides[i];
    to.offset += std::max<int64_t>(before[i], 0) * to.strides[i];
  }
  const StridedCopy middle = ordered_copy(kept, from, to, op.output());
  if (kept == op.output().shape()) return prepare_copy(op, middle);

  FilledBox box(kept, to, mode, op.output());
  for (size_t i = in.size(); i-- > 0;) {
    box.widen(i, 1, after[i], kept[i]);
    box.widen(i, -1, before[i], kept[i]);
  }
  op.run([middle, mode, copies = box.copies()](const Call& call) {
    std::byte* output = call.output().data();
    const std::byte* value = call.input(2) ? call.input(2).data() : zero_element.data();
    share_copy(call, middle, call.input(0).data(), output);
    for (const StridedCopy& copy : copies) copy(mode == Mode::constant ? value : output, output);
  });
}

// `prepare` gets the strides of input 0 and of output 0, which is not empty.
template <class Prepare>
Kernel strided_kernel(ChannelsLast stored, Prepare prepare) {
  return {[=](const Preparation& op) {
    if (op.output().count() == 0) return op.run([](const Call&) {});
    prepare(op, Strided{strides_in_memory(op.input(0), stored.input)},
            Strided{strides_in_memory(op.output(), stored.output)});
  }};
}

}  // namespace

void share_copy(const Call& call, const StridedCopy& copy, const std::byte* from, std::byte* to) {
  if (!pays_to_share(call, copy.count())) return copy(from, to);
  const auto parts = static_cast<int64_t>(call.threads());
  call.parallel_for(parts, [&](int64_t part, int64_t end, size_t) {
    for (; part < end; ++part) copy(from, to, part, parts);
  });
}

void prepare_copy(const Preparation& op, const StridedCopy& copy) {
  if (copy.is_contiguous()) return op.view(0, 0, copy.source_offset());
  op.run([copy](const Call& call) {
    share_copy(call, copy, call.input(0).data(), call.output().data());
  });
}

Kernel compile_box_copy(Node node, ChannelsLast stored) {
  if (node.is("Slice")) return strided_kernel(stored, prepare_slice);
  if (node.is("Pad")) {
    const auto mode =
        AttributeSource(node).choice<Mode>("mode", {"constant", "edge", "reflect", "wrap"});
    return strided_kernel(stored, [mode](const auto&... given) { prepare_pad(given..., mode); });
  }
  return strided_kernel(stored, Blocks{node.integer("blocksize"), node.is("DepthToSpace"),
                                       node.text("mode") != "DCR"});
}

}  // namespace graft
