// Resize of the two spatial axes of an image.
#include "common/resize.h"

#include "image.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

constexpr int64_t most_taps = 4;  // On an axis, without antialiasing.

// Whether the batch and the axis that the channels are on provably stay as they are.
bool keeps_channels(Node node, int64_t channel_axis) {
  const Resize resize(node);
  const Sizes axes = resize.axes(4);
  const Tensor scales = node.input(Resize::scales_input).constant();
  // This convention shifts even an axis whose size stays.
  const bool shifts = node.text("coordinate_transformation_mode") == "tf_half_pixel_for_nn";
  const auto keeps = [&](int64_t axis) {
    const auto place = std::find(axes.begin(), axes.end(), axis) - axes.begin();
    if (place == std::ssize(axes)) return true;
    if (shifts) return false;
    if (scales && scales.count() > 0) return scales.at<float>(place) == 1;
    return node.input(Resize::sizes_input) &&
           same(node.input(0).type().dim(axis), node.output().type().dim(axis));
  };
  return keeps(0) && keeps(channel_axis);
}

bool claims(Node node) {
  return is_image(node.input(0)) && node.input(0).type().has_rank(4) && !node.flag("antialias") &&
         !Resize(node).crops() && (keeps_channels(node, 1) || keeps_channels(node, 3));
}

// An output that is wanted plain is resized a plane at a time, which spares its conversion.
void choose_layouts(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  if (keeps_channels(node, 1) && !is_read_plain(node.output())) place_images(group, layouts);
}

// The taps of one output. One with no weight must not bring in an infinity or a NaN.
template <class RowAt>
void mix_taps(const ResizeAxis& axis, int64_t index, int64_t length, const RowAt& row_at,
              float* output) {
  std::array<const float*, most_taps> rows;
  std::array<float, most_taps> weights;
  int64_t count = 0;
  for (int64_t tap = index * axis.taps; tap < (index + 1) * axis.taps; ++tap) {
    weights[count] = static_cast<float>(axis.weights[tap]);
    if (weights[count] != 0) rows[count++] = row_at(axis.sources[tap]);
  }
  mix_rows(rows.data(), weights.data(), count, length, output);
}

// Resizes input rows along their length, and mixes the latest few into each output row.
class RowResizer {
 public:
  RowResizer(ResizeAxis y, ResizeAxis x, int64_t channels)
      : y_(std::move(y)), x_(std::move(x)), channels_(channels), length_(x_.output * channels) {
    if (channels >= 8 || x_.input * channels > std::numeric_limits<int32_t>::max()) return;
    for (int64_t tap = 0; tap < x_.taps; ++tap) {
      for (int64_t at = tap; at < x_.output * x_.taps; at += x_.taps) {
        for (int64_t c = 0; c < channels; ++c)
          sources_.push_back(static_cast<int32_t>(x_.sources[at] * channels + c));
        weights_.insert(weights_.end(), channels, static_cast<float>(x_.weights[at]));
      }
    }
  }

  int64_t scratch_floats() const { return round_up(y_.taps * length_, line_floats); }

  void operator()(const Call& call) const {
    const int64_t count = call.output().count();
    share(call, count / length_, count * element_cost,
          [&](int64_t row, int64_t end, size_t worker) {
            run(call, row, end, call.scratch<float>() + worker * scratch_floats());
          });
  }

 private:
  void resize_row(const Call& call, int64_t row, float* output) const {
    const float* input = call.input(0).data<float>() + row * x_.input * channels_;
    if (!sources_.empty())
      return mix_elements(input, sources_.data(), weights_.data(), x_.taps, length_, output);
    if (x_.taps == 1) return gather_rows(input, x_.sources, channels_, output);
    for (int64_t i = 0; i < x_.output; ++i)
      mix_taps(
          x_, i, channels_, [&](int64_t source) { return input + source * channels_; },
          output + i * channels_);
  }

  void run(const Call& call, int64_t row, int64_t end, float* scratch) const {
    std::array<int64_t, most_taps> held;  // The input row in each part of the scratch.
    held.fill(-1);
    for (; row < end; ++row) {
      const int64_t line = row % y_.output;
      const int64_t top = row / y_.output * y_.input;
      float* output = call.output().data<float>() + row * length_;
      if (y_.taps == 1) {
        const int64_t source = top + y_.sources[line];
        if (std::exchange(held[0], source) == source) {
          std::copy_n(output - length_, length_, output);
        } else {
          resize_row(call, source, output);
        }
        continue;
      }
      // The taps of an output are neighbours, so no two compete for a part.
      const auto resized = [&](int64_t source) {
        const int64_t part = source % y_.taps;
        if (std::exchange(held[part], top + source) != top + source)
          resize_row(call, top + source, scratch + part * length_);
        return scratch + part * length_;
      };
      mix_taps(y_, line, length_, resized, output);
    }
  }

  ResizeAxis y_, x_;
  int64_t channels_, length_;
  // With too few channels to fill a vector: the taps along a row, [tap][element].
  std::vector<int32_t> sources_;
  std::vector<float> weights_;
};

Kernel compile(const Group& group) {
  const Node node = group.first();
  return {[resize = Resize(node), nhwc = !keeps_channels(node, 1),
           moves_channels = is_channels_last(node.input(0).placement())](const Preparation& op) {
    if (op.output().count() == 0) return op.run([](const Call&) {});
    const Sizes shape = op.input(0).shape();
    auto axes =
        resize.resolve(shape, {}, op.input(Resize::scales_input), op.input(Resize::sizes_input));
    const size_t first = nhwc ? 1 : 2;
    require(axes[first].taps <= most_taps && axes[first + 1].taps <= most_taps, "too many taps");
    RowResizer resizer(std::move(axes[first]), std::move(axes[first + 1]),
                       nhwc || moves_channels ? Image(shape, nhwc).channels : 1);
    op.need_scratch(op.threads() * resizer.scratch_floats() * sizeof(float));
    op.run(std::move(resizer));
  }};
}

}  // namespace

const Family resize{claims, compile, choose_layouts};

}  // namespace graft::simd
