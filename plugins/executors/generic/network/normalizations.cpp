// Normalisations. Statistics are gathered in double, whatever the working type.
#include <cmath>

#include "network/broadcast.h"
#include "network/network.h"
#include "network/reordered.h"

namespace graft::generic::network {
namespace {

struct Moments {
  double inverse_deviation(double epsilon) const { return 1 / std::sqrt(variance + epsilon); }

  double mean = 0;
  double variance = 0;
};

// `runs` runs of `length` elements each, that start `stride` apart.
template <class T>
struct Runs {
  template <class Function>
  double mean_of(const Function& function) const {
    double sum = 0;
    for (int64_t run = 0; run < runs; ++run)
      for (int64_t i = 0; i < length; ++i) sum += function(data[run * stride + i]);
    return sum / static_cast<double>(runs * length);
  }
  Moments moments_about(double centre) const {
    return {centre, mean_of([=](double x) { return (x - centre) * (x - centre); })};
  }
  Moments moments() const {
    return moments_about(mean_of([](double x) { return x; }));
  }

  const T* data;
  int64_t length;
  int64_t runs = 1;
  int64_t stride = 0;
};

// y = (x - mean) * factor + bias, for `count` elements from `first` on.
template <class T>
void standardize(const Operands& call, int64_t first, int64_t count, double mean, double factor,
                 double bias = 0) {
  const T* x = call.input(0).data<T>() + first;
  T* y = call.output().data<T>() + first;
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<T>((x[i] - mean) * factor + bias);
}

// Inputs 1 and 2 hold each channel's scale and bias.
template <class T>
void normalize_plane(const Operands& call, const AxisSplit& split, int64_t plane, Moments moments,
                     double epsilon) {
  const int64_t channel = plane % split.size;
  standardize<T>(call, plane * split.inner, split.inner, moments.mean,
                 call.input(1).data<T>()[channel] * moments.inverse_deviation(epsilon),
                 call.input(2).data<T>()[channel]);
}

template <class T>
void store_if_wanted(Tensor output, int64_t index, double value) {
  if (output) output.data<T>()[index] = static_cast<T>(value);
}

Kernel compile_bias_add(Node node) {
  return ring_kernel([axis = AxisOrder(node).channel_axis()]<class T>(T, const Operands& call) {
    const AxisSplit split(call.input(0), axis);
    const T* x = call.input(0).data<T>();
    T* y = call.output().data<T>();
    for (int64_t image = 0; image < split.outer; ++image)
      for (const T bias : call.input(1).span<const T>())
        for (int64_t i = 0; i < split.inner; ++i) *y++ = *x++ + bias;
  });
}

Kernel compile_batch_normalization(Node node) {
  const double epsilon = node.real("epsilon");
  const double momentum = node.real("momentum");
  const bool is_training = node.flag("training_mode");
  return image_kernel(node, [=]<class T>(T, const Operands& call) {
    const AxisSplit split(call.input(0), 1);
    for (int64_t channel = 0; channel < split.size; ++channel) {
      const Moments stored{call.input(3).data<T>()[channel], call.input(4).data<T>()[channel]};
      const Runs<T> planes{call.input(0).data<T>() + channel * split.inner, split.inner,
                           split.outer, split.size * split.inner};
      const Moments used = is_training ? planes.moments() : stored;
      for (int64_t image = 0; image < split.outer; ++image)
        normalize_plane<T>(call, split, image * split.size + channel, used, epsilon);
      store_if_wanted<T>(call.output(1), channel, std::lerp(used.mean, stored.mean, momentum));
      store_if_wanted<T>(call.output(2), channel,
                         std::lerp(used.variance, stored.variance, momentum));
    }
  });
}

// InstanceNormalization is the case of one channel in each group.
Kernel compile_group_normalization(Node node) {
  const double epsilon = node.real("epsilon");
  const int64_t groups = node.has("num_groups") ? node.integer("num_groups") : 0;
  return float_kernel([=]<class T>(T, const Operands& call) {
    const AxisSplit split(call.input(0), 1);
    const int64_t channels = groups > 0 ? split.size / groups : 1;
    for (int64_t first = 0; first < split.outer * split.size; first += channels) {
      const Runs<T> group{call.input(0).data<T>() + first * split.inner, channels * split.inner};
      const Moments moments = group.moments();
      for (int64_t plane = first; plane < first + channels; ++plane)
        normalize_plane<T>(call, split, plane, moments, epsilon);
    }
  });
}

// RMSNormalization is the case that takes the mean to be zero.
Kernel compile_layer_normalization(Node node) {
  const double epsilon = node.real("epsilon");
  const int64_t axis = node.integer("axis");
  const bool centres = node.is("LayerNormalization");
  return float_kernel([=]<class T>(T, const Operands& call) {
    const AxisSplit split(call.input(0), axis);
    const int64_t length = split.size * split.inner;
    for (int64_t i = 0; i < split.outer; ++i) {
      const Runs<T> row{call.input(0).data<T>() + i * length, length};
      const Moments moments = centres ? row.moments() : row.moments_about(0);
      const double factor = moments.inverse_deviation(epsilon);
      standardize<T>(call, i * length, length, moments.mean, factor);
      store_if_wanted<T>(call.output(1), i, moments.mean);
      store_if_wanted<T>(call.output(2), i, factor);
    }
    update_with_broadcast<T>(call.output(), call.input(1), [](T& y, T scale) { y *= scale; });
    if (call.input(2))
      update_with_broadcast<T>(call.output(), call.input(2), [](T& y, T bias) { y += bias; });
  });
}

Kernel compile_lrn(Node node) {
  const int64_t size = node.integer("size");
  const double alpha = node.real("alpha") / static_cast<double>(size);
  const double beta = node.real("beta");
  const double bias = node.real("bias");
  return float_kernel([=]<class T>(T, const Operands& call) {
    const AxisSplit split(call.input(0), 1);
    const T* x = call.input(0).data<T>();
    T* y = call.output().data<T>();
    for (int64_t plane = 0; plane < split.outer * split.size; ++plane) {
      const int64_t first = -std::min((size - 1) / 2, plane % split.size);
      const int64_t last = std::min(size / 2, split.size - 1 - plane % split.size);
      for (int64_t i = plane * split.inner; i < (plane + 1) * split.inner; ++i) {
        double squares = 0;
        for (int64_t step = first; step <= last; ++step) {
          const double item = x[i + step * split.inner];
          squares += item * item;
        }
        const auto base = static_cast<T>(bias + alpha * squares);
        // The default exponent is two roots.
        y[i] = x[i] / (beta == 0.75 ? std::sqrt(base) * std::sqrt(std::sqrt(base))
                                    : std::pow(base, static_cast<T>(beta)));
      }
    }
  });
}

// The parameters may each have a float type of their own.
bool has_only_floats(Node node) {
  const auto are_floats = [](const std::vector<Value>& values) {
    return std::all_of(values.begin(), values.end(),
                       [](Value value) { return !value || is_float(value.dtype()); });
  };
  return are_floats(node.inputs()) && are_floats(node.outputs());
}

}  // namespace

void add_normalizations(KernelTable& table) {
  table["BiasAdd"] = {compile_bias_add, takes_reals};
  table["BatchNormalization"] = {compile_batch_normalization, has_only_floats};
  table["InstanceNormalization"] = {compile_group_normalization, has_only_floats};
  table["GroupNormalization"] = {compile_group_normalization, has_only_floats};
  table["LayerNormalization"] = {compile_layer_normalization, has_only_floats};
  table["RMSNormalization"] = {compile_layer_normalization, has_only_floats};
  table["LRN"] = {compile_lrn, takes_floats};
}

}  // namespace graft::generic::network
