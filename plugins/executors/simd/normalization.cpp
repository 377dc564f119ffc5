// The softmaxes, and layer, RMS and instance normalisation, along dense rows.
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

Kernel compile_normalization(const Group& group) {
  const Node node = group.first();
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
const Family normalization{claims_normalization, compile_normalization};

}  // namespace graft::simd
