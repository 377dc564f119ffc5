// Reads an image between its pixels. Where to read is worked out once, and serves all channels.
#pragma once

#include <graft/shape.h>

#include <vector>

namespace graft::generic::special {

template <class T>
struct Tap {
  int64_t offset;
  T weight;
};

// The pixel at or before a coordinate, and the distance from it. NaN lies far before any image.
template <class T>
Tap<T> pixel_before(T coordinate) {
  constexpr T far = 0x1p60;
  const T x = coordinate > -far ? std::min(coordinate, far) : -far;
  const auto truncated = static_cast<int64_t>(x);
  const int64_t index = truncated - (x < static_cast<T>(truncated) ? 1 : 0);
  return {index, x - static_cast<T>(index)};
}

// A list of samples, each a weighted sum of some pixels of a plane.
template <class T>
class Sampler {
 public:
  void clear() { size_ = 0, ends_.clear(); }
  int64_t count() const { return std::ssize(ends_); }

  // Starts a sample, which each `spread` then extends along one more axis.
  void start(T weight) {
    first_ = size_;
    resize(size_ + 1);
    taps_[first_] = {0, weight};
    ends_.push_back(size_);
  }

  // A whole sample at once: the linear blend of four pixels, `down` and `across` from the first.
  void add_square(int64_t corner, int64_t width, T down, T across, T weight) {
    resize(size_ + 4);
    ends_.push_back(size_);
    Tap<T>* taps = &taps_[size_ - 4];
    taps[0] = {corner, weight * (1 - down) * (1 - across)};
    taps[1] = {corner + 1, weight * (1 - down) * across};
    taps[2] = {corner + width, weight * down * (1 - across)};
    taps[3] = {corner + width + 1, weight * down * across};
  }

  // Each tap so far becomes one for each of `along`.
  void spread(std::span<const Tap<T>> along) {
    const size_t before = size_ - first_;
    resize(first_ + before * along.size());
    ends_.back() = size_;
    Tap<T>* taps = &taps_[first_];
    for (size_t i = before; i-- > 0;) {
      const Tap<T> tap = taps[i];
      for (size_t j = 0; j < along.size(); ++j)
        taps[i * along.size() + j] = {tap.offset + along[j].offset, tap.weight * along[j].weight};
    }
  }

  std::span<const Tap<T>> taps_of(int64_t sample) const {
    return {taps_.data() + (sample > 0 ? ends_[sample - 1] : 0), taps_.data() + ends_[sample]};
  }

  // Writes a row of all the samples for each channel; the rows are `stride` apart.
  void read(const T* planes, int64_t channels, int64_t plane, T* rows, int64_t stride) const {
    int64_t done = 0;
    for (; done + 8 <= channels; done += 8)
      read_block<8>(planes + done * plane, plane, rows + done * stride, stride);
    for (; done + 3 <= channels; done += 3)
      read_block<3>(planes + done * plane, plane, rows + done * stride, stride);
    for (; done < channels; ++done)
      read_block<1>(planes + done * plane, 0, rows + done * stride, 0);
  }

 private:
  static constexpr size_t most_taps = size_t{1} << 25;

  void resize(size_t size) {
    size_ = size;
    if (size < taps_.size()) return;
    require(size <= most_taps, "it would blend over ", most_taps, " pixels at once");
    taps_.resize(2 * size + 1);
  }

  template <int Channels>
  void read_block(const T* planes, int64_t plane, T* rows, int64_t stride) const {
    const Tap<T>* tap = taps_.data();
    for (const size_t end : ends_) {
      std::array<T, Channels> sums{};
      for (; tap < taps_.data() + end; ++tap) {
#pragma GCC unroll 8
        for (int c = 0; c < Channels; ++c) sums[c] += tap->weight * planes[c * plane + tap->offset];
      }
#pragma GCC unroll 8
      for (int c = 0; c < Channels; ++c) rows[c * stride] = sums[c];
      ++rows;
    }
  }

  std::vector<Tap<T>> taps_;  // Only the first `size_` count.
  std::vector<size_t> ends_;
  size_t size_ = 0;
  size_t first_ = 0;  // Of the newest sample.
};

}  // namespace graft::generic::special
