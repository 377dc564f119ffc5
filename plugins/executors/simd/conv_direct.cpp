#include "conv_direct.h"

namespace graft::simd {

DirectConv::DirectConv(const Filter& filter, WeightPool& pool) {
  const int64_t inputs = filter.minor;
  const int64_t outputs = filter.major / filter.groups;
  const int64_t size = PackedMatrix::size(filter.taps * inputs, outputs);
  memory_ = pool.allocate(filter.groups * size);
  for (int64_t group = 0; group < filter.groups; ++group) {
    PackedMatrix& matrix =
        groups_.emplace_back(filter.taps * inputs, outputs, memory_.get() + group * size);
    const float* source = filter.data + group * outputs * filter.major_stride;
    if (filter.taps == 1 || filter.tap_stride > 1) {
      matrix.pack(source, filter.minor_stride, filter.major_stride);
    } else {
      matrix.pack_by_tap(source, filter.taps);
    }
    matrix.balance(pool);
    if (filter.groups == 1 && inputs >= 8) matrix.turn_if_narrow();
  }
}

std::unique_ptr<ConvPlan> DirectConv::plan(const Geometry& geometry, size_t /*threads*/) const {
  return std::make_unique<DirectPlan>(groups_, geometry);
}

DirectPlan::Reach::Reach(const WindowAxis& axis)
    : first_tap(Taps(axis, axis.output - 1).first), end_tap(Taps(axis, 0).end) {
  if (first_tap >= end_tap) {  // Every window lies in the padding.
    first_tap = 0;
    end_tap = 1;
  }
  origin = first_tap * axis.dilation - axis.pad_begin;
  length = (axis.output - 1) * axis.stride + (end_tap - first_tap - 1) * axis.dilation + 1;
}

DirectPlan::DirectPlan(std::span<const PackedMatrix> groups, const Geometry& geometry)
    : ConvPlan(geometry),
      groups_(groups),
      y_(geometry.y),
      x_(geometry.x),
      pads_(y_.origin < 0 || x_.origin < 0 || y_.origin + y_.length > geometry.input.height ||
            x_.origin + x_.length > geometry.input.width),
      height_(pads_ ? y_.length : geometry.input.height),
      row_size_((pads_ ? x_.length : geometry.input.width) * geometry.input.channels),
      passes_(stretches(), groups[0].depth()) {}

std::vector<Stretch> DirectPlan::stretches() const {
  const int64_t channels = geometry_.input.channels;
  const int64_t inputs = channels / std::ssize(groups_);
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

int64_t DirectPlan::scratch_floats() const {
  return pads_ ? product(Sizes{geometry_.input.batch, height_, row_size_}) : 0;
}

const float* DirectPlan::pad(const ConvRun& run) const {
  const Image& image = geometry_.input;
  if (!pads_) return run.input + y_.origin * row_size_ + x_.origin * image.channels;
  const int64_t left = std::clamp<int64_t>(-x_.origin, 0, x_.length);
  const int64_t copied = std::clamp(image.width - x_.origin, left, x_.length) - left;
  const auto pad_rows = [&](int64_t row, int64_t end, size_t) {
    for (; row < end; ++row) {
      float* to = run.scratch + row * row_size_;
      float* const row_end = to + row_size_;
      const int64_t y = y_.origin + row % height_;
      if (y >= 0 && y < image.height && copied > 0) {
        const float* from = run.input + row / height_ * image.size() + y * image.row_size();
        to = std::fill_n(to, left * image.channels, 0.0F);
        to = std::copy_n(from + (x_.origin + left) * image.channels, copied * image.channels, to);
      }
      std::fill(to, row_end, 0.0F);
    }
  };
  share(run.call, image.batch * height_, scratch_floats() * element_cost, pad_rows);
  return run.scratch;
}

Product DirectPlan::product_for(const ConvRun& run, const float* padded, int64_t first,
                                int64_t count, int64_t group) const {
  const auto& [from, to, y, x] = geometry_;
  const int64_t column = group * groups_[0].columns();
  const int64_t offset = first * to.channels + column;
  return {.left = {padded + group * from.channels / std::ssize(groups_), x.stride * from.channels,
                   to.width, y.stride * row_size_, to.height, height_ * row_size_, first},
          .rows = count,
          .passes = passes_,
          .right = groups_[group],
          .output = run.output + column,
          .output_stride = to.channels,
          .finish = run.epilogue.finish(run.call).at(offset, column),
          .epilogue = &run.epilogue,
          .offset = offset,
          .column = column};
}

void DirectPlan::run(const ConvRun& run) const {
  const float* padded = pad(run);
  const int64_t pixels = geometry_.output.batch * geometry_.output.pixels();
  if (groups_.size() == 1) return product_for(run, padded, 0, pixels).run_shared(run.call);
  // Neighbouring groups share cache lines, so each thread does all of them for a few rows at a
  // time.
  constexpr int64_t block = 96;
  share(run.call, pixels, pixels * weight_count(), [&](int64_t row, int64_t end, size_t) {
    for (; row < end; row += block)
      for (int64_t group = 0; group < std::ssize(groups_); ++group)
        product_for(run, padded, 0, pixels, group)
            .run_part(run.call, row, std::min(row + block, end), groups_[group].panels());
  });
}

}  // namespace graft::simd
