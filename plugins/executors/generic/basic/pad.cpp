// Pad copies its input into the middle of the output, then widens that box one axis at a time.
#include <limits>

#include "basic/basic.h"
#include "common/axes.h"
#include "common/strided.h"
#include "share.h"

namespace graft::generic::basic {
namespace {

enum class Mode : uint8_t { constant, edge, reflect, wrap };

// The part of the output that is written so far, and the copies that widen it.
class FilledBox {
 public:
  FilledBox(const Sizes& sizes, const Strided& place, Mode mode, size_t element_size)
      : sizes_(sizes), place_(place), mode_(mode), element_size_(element_size) {}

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
      copies_.emplace_back(box, from, to, element_size_);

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
  size_t element_size_;
  std::vector<StridedCopy> copies_;
};

void prepare_pad(const Preparation& op, Mode mode) {
  const Sizes in = op.input(0).shape();
  const Sizes out = op.output().shape();
  const size_t size = element_size(op.output());
  const std::vector<int64_t> pads = op.input(1).to_vector<int64_t>();
  const Margins margins = pad_margins(in.size(), std::vector<Dim>(pads.begin(), pads.end()),
                                      listed_integers(op.input(3)));
  const Sizes before = sizes_of(margins.before);
  const Sizes after = sizes_of(margins.after);

  Sizes kept = in;
  Strided from{strides_of(in)};
  Strided to{strides_of(out)};
  for (size_t i = 0; i < in.size(); ++i) {
    kept[i] += std::min<int64_t>(before[i], 0) + std::min<int64_t>(after[i], 0);
    from.offset += std::max<int64_t>(-before[i], 0) * from.strides[i];
    to.offset += std::max<int64_t>(before[i], 0) * to.strides[i];
  }
  const StridedCopy middle(kept, from, to, size);
  if (kept == out && middle.is_contiguous()) return op.view(0, 0, middle.source_offset());

  FilledBox box(kept, to, mode, size);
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

Kernel compile_pad(Node node) {
  const std::string_view name = node.text("mode");
  Mode mode = Mode::constant;
  if (name == "edge") mode = Mode::edge;
  if (name == "reflect") mode = Mode::reflect;
  if (name == "wrap") mode = Mode::wrap;
  return prepared_by([mode](const Preparation& op) { prepare_pad(op, mode); });
}

}  // namespace

void add_pad_kernel(KernelTable& table) { table["Pad"] = {compile_pad}; }

}  // namespace graft::generic::basic
