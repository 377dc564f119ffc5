// The softmaxes, and layer, RMS and instance normalisation, along dense rows or down columns.
#include <cmath>

#include "image.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

// Runs `body(call, input, output, first row, row count)` on rows of `columns` elements.
template <class Body>
void run_on_rows(const Preparation& preparation, int64_t columns, Body body) {
  preparation.may_overwrite(0, 0);
  preparation.run([columns, body, count = preparation.output().count()](const Call& call) {
    share(call, count / columns, count * 2 * element_cost, [&](int64_t begin, int64_t end, size_t) {
      body(call, call.input(0).data<float>() + begin * columns,
           call.output().data<float>() + begin * columns, begin, end - begin);
    });
  });
}

// Softmax over an image's channels is along rows too, once those come last.
bool is_over_channels(Node node) {
  const Type type = node.input(0).type();
  return is_image(node.input(0)) && normalize_axis(node.integer("axis"), type.rank()) == 1;
}

bool claims_softmax(Node node) {
  const Type type = node.input(0).type();
  const int64_t axis = node.integer("axis");
  return is_f32(node.input(0)) && !type.constant() &&
         (axis == -1 || (axis >= 0 && type.has_rank(axis + 1)) || is_over_channels(node));
}

void place_softmax(const Group& group, NodeLayouts& layouts) {
  if (is_over_channels(group.first())) place_images(group, layouts);
}

Kernel compile_softmax(const Group& group) {
  return {[axis = group.first().integer("axis"),
           takes_log = group.first().is("LogSoftmax")](const Preparation& preparation) {
    const int64_t columns = preparation.output().dim(axis);
    run_on_rows(preparation, columns,
                [=](const Call&, const float* x, float* y, int64_t, int64_t rows) {
                  softmax_rows(x, y, rows, columns, takes_log);
                });
  }};
}

bool claims_normalization(Node node) {
  const Type x = node.input(0).type();
  if (!is_f32(node.input(0)) || x.constant() || node.output_count() != 1 || !x.has_rank())
    return false;
  if (node.is("InstanceNormalization")) return is_f32(node.input(1)) && is_f32(node.input(2));
  const Dim columns = product(x.shape().slice(normalize_axis(node.integer("axis"), x.rank())));
  const auto is_one_row = [&](Value value) {
    const Type type = value.type();
    const size_t row_rank = x.rank() - normalize_axis(node.integer("axis"), x.rank());
    return is_f32(value) && type.has_rank() && type.rank() <= row_rank &&
           same(type.count(), columns);
  };
  return is_one_row(node.input(1)) && (!node.input(2) || is_one_row(node.input(2)));
}

// InstanceNormalization of channels-last images. Blocks of pixels that stay in cache give their
// moments, and these combine into a factor and a term for each channel.
struct ColumnNormalization {
  static constexpr int64_t block = 64;

  void operator()(const Preparation& preparation) const {
    const Image image(preparation.output().shape(), false);
    const int64_t blocks = divide_up(image.pixels(), block);
    preparation.may_overwrite(0, 0);
    preparation.need_scratch(2 * blocks * image.channels * sizeof(float));
    preparation.run([this, image](const Call& call) {
      for (int64_t n = 0; n < image.batch; ++n) run(call, image, n * image.size());
    });
  }

  void run(const Call& call, const Image& image, int64_t offset) const {
    const int64_t channels = image.channels, pixels = image.pixels();
    const int64_t blocks = divide_up(pixels, block);
    const float* x = call.input(0).data<float>() + offset;
    float* means = call.scratch<float>();
    float* squares = means + blocks * channels;
    const auto rows_in = [&](int64_t index) { return std::min(block, pixels - index * block); };
    const auto for_each_block = [&](const auto& body) {
      share(call, blocks, image.size() * element_cost, [&](int64_t index, int64_t end, size_t) {
        for (; index < end; ++index) body(index * channels, rows_in(index));
      });
    };
    for_each_block([&](int64_t at, int64_t rows) {
      column_moments(x + at * block, rows, channels, means + at, squares + at);
    });
    float *factors = squares, *terms = means;  // They replace the first block's moments.
    for (int64_t c = 0; c < channels; ++c) {
      double shift = 0, variance = 0;  // Both about the first block's mean.
      for (int64_t index = 0; index < blocks; ++index) {
        const double difference = double{means[index * channels + c]} - means[c];
        const double weighted = difference * static_cast<double>(rows_in(index));
        shift += weighted;
        variance += squares[index * channels + c] + difference * weighted;
      }
      shift /= static_cast<double>(pixels);
      variance = std::max(variance / static_cast<double>(pixels) - shift * shift, 0.0);
      factors[c] = static_cast<float>(scale.data(call)[c] / std::sqrt(variance + epsilon));
      terms[c] = static_cast<float>(bias.data(call)[c] - (means[c] + shift) * factors[c]);
    }
    for_each_block([&](int64_t at, int64_t rows) {
      multiply_add_rows(x + at * block, factors, {terms, 0, 1},
                        call.output().data<float>() + offset + at * block, channels, rows,
                        channels);
    });
  }

  Operand scale, bias;
  float epsilon;
};

void place_normalization(const Group& group, NodeLayouts& layouts) {
  const Value x = group.first().input(0);
  if (group.first().is("InstanceNormalization") && is_image(x) && is_channels_last(x.placement()))
    place_images(group, layouts);
}

Kernel compile_normalization(const Group& group) {
  const Node node = group.first();
  if (is_channels_last(node.input(0).placement()))
    return {ColumnNormalization{group.operand(node.input(1)), group.operand(node.input(2)),
                                node.real("epsilon")}};
  const bool by_channel = node.is("InstanceNormalization");
  return {
      [by_channel,
       axis = by_channel ? 2 : normalize_axis(node.integer("axis"), node.input(0).type().rank()),
       how = Normalization{!node.is("RMSNormalization"), node.real("epsilon")},
       scale = group.operand(node.input(1)),
       bias = node.input(2) ? std::optional(group.operand(node.input(2)))
                            : std::nullopt](const Preparation& preparation) {
        const int64_t columns = product(preparation.output().shape().slice(axis));
        const int64_t channels = by_channel ? preparation.output().dim(1) : 0;
        run_on_rows(preparation, columns,
                    [&, columns, channels](const Call& call, const float* x, float* y,
                                           int64_t first, int64_t rows) {
                      static constexpr float zero = 0;
                      Normalization given = how;
                      if (!by_channel) {
                        given.scale = {scale.data(call), 0, 1};
                        given.bias = bias ? Rows{bias->data(call), 0, 1} : Rows{&zero, 0, 0};
                        return normalize_rows(x, y, rows, columns, given);
                      }
                      for (int64_t row = 0; row < rows; ++row) {
                        given.scale = {scale.data(call) + (first + row) % channels, 0, 0};
                        given.bias = {bias->data(call) + (first + row) % channels, 0, 0};
                        normalize_rows(x + row * columns, y + row * columns, 1, columns, given);
                      }
                    });
      }};
}

}  // namespace

const Family softmax{claims_softmax, compile_softmax, place_softmax};
const Family normalization{claims_normalization, compile_normalization, place_normalization};

}  // namespace graft::simd
