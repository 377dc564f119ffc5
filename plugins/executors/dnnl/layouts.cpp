// [N, C, spatial...] lies as [N, ceil(C / block), spatial..., block]. Zeros fill the last block.
#include "parts.h"

namespace graft::onednn {
namespace {

template <int64_t Block>
int64_t stored_count(std::string_view format, const Sizes& shape) {
  require(is_channels_second(format) && format.size() == shape.size(),
          "a blocked layout does not fit format \"", format, "\" with shape ", shape);
  Sizes stored = shape;
  stored[1] = shape[1] / Block + (shape[1] % Block != 0);
  stored.push_back(Block);
  return product(stored);
}

template <int64_t Block>
void convert(std::string_view format, Tensor from, Tensor to, bool to_plain) {
  require(from.dtype() == DType::f32, "a blocked layout cannot hold ", from.dtype());
  const Sizes shape = from.shape();
  const int64_t count = stored_count<Block>(format, shape);
  if (count == 0) return;
  const int64_t channels = shape[1];
  const int64_t pixels = product(shape.slice(2));
  const float* source = from.data<float>();
  float* target = to.data<float>();
  if (!to_plain) std::fill_n(target, count, 0.0F);

  for (int64_t plane = 0; plane < shape[0] * channels; ++plane) {
    const int64_t channel = plane % channels;
    const int64_t first =
        plane / channels * (count / shape[0]) + channel / Block * pixels * Block + channel % Block;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int64_t plain = plane * pixels + pixel;
      const int64_t blocked = first + pixel * Block;
      target[to_plain ? plain : blocked] = source[to_plain ? blocked : plain];
    }
  }
}

}  // namespace

std::vector<Layout> blocked_layouts() {
  return {{blocked8, "Channels in blocks of 8: oneDNN's nChw8c", stored_count<8>, convert<8>},
          {blocked16, "Channels in blocks of 16: oneDNN's nChw16c", stored_count<16>, convert<16>}};
}

}  // namespace graft::onednn
