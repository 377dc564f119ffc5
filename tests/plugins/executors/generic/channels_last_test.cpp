// The bytes of the layout that ConvertLayout's generic kernel is most often given.
#include <numeric>

#include "loader/loader.h"
#include "support/testing.h"

namespace graft::testing {
namespace {

TEST(ChannelsLast, MovesAxisCToTheEndAndBack) {
  const auto layout = Loader({}).find<GraftLayout>("channels-last");
  constexpr int64_t channels = 19;  // More than one tile, either way.
  constexpr int64_t plane = 21;
  const Sizes shape{2, channels, 3, 7};
  const Array plain(DType::f32, shape);
  const Array last(DType::f32, shape);
  const Array back(DType::f32, shape);
  const auto numbers = plain.view().span<float>();
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const auto convert = [&](const char* format, const Array& from, const Array& to, bool to_plain) {
    return layout->convert(layout->part.self, format, from.view().raw(), to.view().raw(), to_plain);
  };

  ASSERT_EQ(convert("NCHW", plain, last, false), GRAFT_OK);
  const float* stored = last.view().data<float>();
  for (int64_t image = 0; image < 2; ++image)
    for (int64_t pixel = 0; pixel < plane; ++pixel)
      for (int64_t channel = 0; channel < channels; ++channel)
        ASSERT_EQ(*stored++, numbers[(image * channels + channel) * plane + pixel]);

  ASSERT_EQ(convert("NCHW", last, back, true), GRAFT_OK);
  expect_close(back.view(), plain.view());
  EXPECT_EQ(convert("OIHW", plain, last, false), GRAFT_FAILED);
}

}  // namespace
}  // namespace graft::testing
