#include "conv_direct.h"

namespace graft::simd {

DirectConv::DirectConv(const Filter& filter, WeightPool& pool) {
  const int64_t inputs = filter.minor;
  const int64_t outputs = filter.major / filter.groups;
  const int64_t size = PackedMatrix::size(filter.taps * inputs, outputs);
  memory_ = pool.allocate(filter.groups * size);
  for (int64_t group = 0; group < filter.groups; ++group) {
    const PackedMatrix& matrix =
        groups_.emplace_back(filter.taps * inputs, outputs, memory_.get() + group * size);
    for (int64_t tap = 0; tap < filter.taps; ++tap)
      matrix.pack(filter.data + group * outputs * filter.major_stride + tap * filter.tap_stride,
                  filter.minor_stride, filter.major_stride, tap * inputs, inputs);
  }
}

DirectConv::Plan::Reach::Reach(const WindowAxis& axis)
    : first_tap(Taps(axis, axis.output - 1).first), end_tap(Taps(axis, 0).end) {
  if (first_tap >= end_tap) first_tap = (end_tap = 1) - 1;
  origin = first_tap * axis.dilation - axis.pad_begin;
  length = (axis.output - 1) * axis.stride + (end_tap - first_tap - 1) * axis.dilation + 1;
}

DirectConv::Plan::Plan(const DirectConv& conv, const Geometry& geometry, size_t /*threads*/)
    : conv_(conv),
      geometry_(geometry),
      y_(geometry.y),
      x_(geometry.x),
      pads_(y_.origin < 0 || x_.origin < 0 || y_.origin + y_.length > geometry.input.height ||
            x_.origin + x_.length > geometry.input.width),
      height_(pads_ ? y_.length : geometry.input.height),
      row_size_((pads_ ? x_.length : geometry.input.width) * geometry.input.channels),
      passes_(stretches()) {}

std::vector<Stretch> DirectConv::Plan::stretches() const {
  const int64_t channels = geometry_.input.channels;
  const int64_t inputs = channels / std::ssize(conv_.groups_);
  std::vector<Stretch> stretches;
  for (int64_t y = y_.first_tap; y < y_.end_tap; ++y) {
    for (int64_t x = x_.first_tap; x < x_.end_tap; ++x) {
      const Stretch tap{(y - y_.first_tap) * geometry_.y.dilation * row_size_ +
                            (x - x_.first_tap) * geometry_.x.dilation * channels,
                        (y * geometry_.x.kernel + x) * inputs, inputs};
      if (x > x_.first_tap && stretches.back().offset + stretches.back().length == tap.offset) {
        stretches.back().length += inputs;
      } else {
        stretches.push_back(tap);
      }
    }
  }
  return stretches;
}

int64_t DirectConv::Plan::scratch_floats() const {
  return pads_ ? product(Sizes{geometry_.input.batch, height_, row_size_}) : 0;
}

void DirectConv::Plan::pad(const Call& call, const float* input, float* padded) const {
  const Image& image = geometry_.input;
  const int64_t left = std::clamp<int64_t>(-x_.origin, 0, x_.length);
  const int64_t copied = std::clamp(image.width - x_.origin, left, x_.length) - left;
  share(call, image.batch * height_, scratch_floats() * element_cost, [&](int64_t row, int64_t end, size_t) {
    for (; row < end; ++row) {
      float* to = padded + row * row_size_;
      float* const row_end = to + row_size_;
      const int64_t y = y_.origin + row % height_;
      if (y >= 0 && y < image.height && copied > 0) {
        const float* from = input + row / height_ * image.size() + y * image.row_size();
        to = std::fill_n(to, left * image.channels, 0.0F);
        to = std::copy_n(from + (x_.origin + left) * image.channels, copied * image.channels, to);
      }
      std::fill(to, row_end, 0.0F);
    }
  });
}

void DirectConv::Plan::run(const Call& call, const float* input, const Epilogue& epilogue, float* scratch) const {
  const auto& [from, to, y, x] = geometry_;
  if (pads_) pad(call, input, scratch);
  const float* corner =
      pads_ ? scratch : input + y_.origin * row_size_ + x_.origin * from.channels;
  const int64_t groups = std::ssize(conv_.groups_);
  const auto product_of = [&](int64_t group) {
    const int64_t column = group * to.channels / groups;
    return Product{.left = {corner + group * from.channels / groups, x.stride * from.channels,
                            to.width, y.stride * row_size_, to.height, height_ * row_size_},
                   .rows = to.batch * to.pixels(),
                   .passes = passes_,
                   .right = conv_.groups_[group],
                   .output = call.output().data<float>() + column,
                   .output_stride = to.channels,
                   .finish = epilogue.finish(call).at(column, column),
                   .epilogue = &epilogue,
                   .offset = column,
                   .column = column};
  };
  if (groups == 1) return product_of(0).run_shared(call);
  // Neighbouring groups share cache lines, so each thread does all of them for a few rows at a time.
  constexpr int64_t block = 96;
  share(call, to.batch * to.pixels(), to.batch * to.size() * passes_.depth(),
        [&](int64_t row, int64_t end, size_t) {
          for (; row < end; row += block)
            for (int64_t group = 0; group < groups; ++group)
              product_of(group).run_part(call, row, std::min(row + block, end),
                                         conv_.groups_[group].panels());
        });
}

}  // namespace graft::simd
