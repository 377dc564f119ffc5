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

void choose_layouts(const Group& group, NodeLayouts& layouts) {
  if (keeps_channels(group.first(), 1)) place_images(group, layouts);
}

void resize_row(const ResizeAxis& y, const ResizeAxis& x, int64_t row, int64_t channels,
                const float* image, float* output) {
  std::array<const float*, most_taps * most_taps> sources;
  std::array<float, most_taps * most_taps> weights;
  for (int64_t column = 0; column < x.output; ++column, output += channels) {
    int64_t count = 0;
    for (int64_t i = row * y.taps; i < (row + 1) * y.taps; ++i) {
      for (int64_t j = column * x.taps; j < (column + 1) * x.taps; ++j) {
        // A tap with no weight must not bring in an infinity or a NaN.
        weights[count] = static_cast<float>(y.weights[i] * x.weights[j]);
        sources[count] = image + (y.sources[i] * x.input + x.sources[j]) * channels;
        count += weights[count] != 0 ? 1 : 0;
      }
    }
    mix_rows(sources.data(), weights.data(), count, channels, output);
  }
}

Kernel compile(const Group& group) {
  return {[resize = Resize(group.first()),
           nhwc = !keeps_channels(group.first(), 1)](const Preparation& preparation) {
    const Image from(preparation.input(0).shape(), nhwc);
    auto axes =
        resize.resolve(preparation.input(0).shape(), {}, preparation.input(Resize::scales_input),
                       preparation.input(Resize::sizes_input));
    const size_t first = nhwc ? 1 : 2;
    require(axes[first].taps <= most_taps && axes[first + 1].taps <= most_taps, "too many taps");
    preparation.run(
        [from, y = std::move(axes[first]), x = std::move(axes[first + 1])](const Call& call) {
          const int64_t row_size = x.output * from.channels;
          const bool is_nearest = y.taps == 1 && x.taps == 1;
          share(call, from.batch * y.output, call.output().count() * element_cost,
                [&](int64_t begin, int64_t end, size_t) {
                  for (int64_t row = begin; row < end; ++row) {
                    const int64_t line = row % y.output;
                    const float* image = call.input(0).data<float>() + row / y.output * from.size();
                    float* output = call.output().data<float>() + row * row_size;
                    if (!is_nearest) {
                      resize_row(y, x, line, from.channels, image, output);
                    } else if (row > begin && line > 0 && y.sources[line] == y.sources[line - 1]) {
                      std::copy_n(output - row_size, row_size, output);
                    } else {
                      gather_rows(image + y.sources[line] * from.row_size(), x.sources,
                                  from.channels, output);
                    }
                  }
                });
        });
  }};
}

}  // namespace

const Family resize{claims, compile, choose_layouts};

}  // namespace graft::simd
