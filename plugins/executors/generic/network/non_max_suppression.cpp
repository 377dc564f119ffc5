#include <cmath>
#include <limits>

#include "network/network.h"

namespace graft::generic::network {
namespace {

struct Interval {
  float length() const { return high - low; }
  float overlap(Interval other) const {
    return std::max(std::min(high, other.high) - std::max(low, other.low), 0.0F);
  }

  float low;
  float high;
};

// Two opposite corners, or else a centre and a size.
class Box {
 public:
  Box(const float* numbers, bool is_centred)
      : first_(side(numbers[0], numbers[2], is_centred)),
        second_(side(numbers[1], numbers[3], is_centred)) {}

  float intersection_over_union(const Box& other) const {
    const float common = first_.overlap(other.first_) * second_.overlap(other.second_);
    return common > 0 ? common / (area() + other.area() - common) : 0;
  }
  Interval first() const { return first_; }

 private:
  static Interval side(float a, float b, bool is_centred) {
    return is_centred ? Interval{a - b / 2, a + b / 2} : Interval{std::min(a, b), std::max(a, b)};
  }
  float area() const { return first_.length() * second_.length(); }

  Interval first_;
  Interval second_;
};

// In the order of their low edges, so that a box meets only those near it. Detectors move each
// class far from the others, and then keep thousands.
class KeptBoxes {
 public:
  void add(const Box& box) {
    if (!std::isfinite(box.first().length())) return;  // No box overlaps a fraction of it.
    boxes_.insert(first_above(box.first().low), box);
    longest_ = std::max<double>(longest_, box.first().length());
  }

  bool overlap(const Box& box, float most) const {
    const auto end = first_above(box.first().high);
    const auto begin = std::min(first_above(box.first().low - 1.001 * longest_), end);
    return std::any_of(begin, end,
                       [&](const Box& kept) { return box.intersection_over_union(kept) > most; });
  }

 private:
  std::vector<Box>::const_iterator first_above(double edge) const {
    return std::ranges::partition_point(boxes_,
                                        [=](const Box& box) { return box.first().low <= edge; });
  }

  std::vector<Box> boxes_;
  double longest_ = 0;
};

template <class T>
T item_or(Tensor tensor, T fallback) {
  return tensor ? tensor.item<T>() : fallback;
}

// The boxes kept for one class of one image, best first.
std::vector<int64_t> keep_best(const Call& call, const float* boxes, std::span<const float> scores,
                               bool is_centred) {
  const auto most = item_or<int64_t>(call.input(2), 0);
  const auto most_overlap = item_or<float>(call.input(3), 0);
  require(most_overlap >= 0, "iou_threshold is ", most_overlap, "; it cannot be negative");
  const auto score_threshold = item_or(call.input(4), -std::numeric_limits<float>::infinity());

  // A heap, because few candidates are ever looked at. Of equal scores, the earlier box wins.
  std::vector<std::pair<float, int64_t>> candidates;
  for (int64_t i = 0; i < std::ssize(scores); ++i)
    if (scores[i] > score_threshold) candidates.emplace_back(scores[i], -i);
  std::make_heap(candidates.begin(), candidates.end());

  std::vector<int64_t> kept;
  KeptBoxes better;
  for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
    std::pop_heap(candidates.begin(), candidates.end());
    const int64_t candidate = -candidates.back().second;
    const Box box(boxes + candidate * 4, is_centred);
    if (better.overlap(box, most_overlap)) continue;
    kept.push_back(candidate);
    better.add(box);
  }
  return kept;
}

void suppress(const Call& call, bool is_centred) {
  const AxisSplit split(call.input(1), 1);  // Images, classes, boxes.
  std::vector<int64_t> rows;
  for (int64_t image = 0; image < split.outer; ++image) {
    const float* boxes = call.input(0).data<float>() + image * split.inner * 4;
    for (int64_t label = 0; label < split.size; ++label) {
      const auto scores = call.input(1).span<const float>().subspan(
          (image * split.size + label) * split.inner, split.inner);
      for (const int64_t box : keep_best(call, boxes, scores, is_centred))
        rows.insert(rows.end(), {image, label, box});
    }
  }
  const Tensor selected = call.allocate_output(0, {std::ssize(rows) / 3, 3});
  std::copy(rows.begin(), rows.end(), selected.data<int64_t>());
}

Kernel compile_non_max_suppression(Node node) {
  return Kernel::of([is_centred = node.flag("center_point_box")](const Call& call) {
    suppress(call, is_centred);
  });
}

}  // namespace

void add_non_max_suppression(KernelTable& table) {
  table["NonMaxSuppression"] = {compile_non_max_suppression};
}

}  // namespace graft::generic::network
