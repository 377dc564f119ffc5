// Reads 16 kHz float32 sound, and prints for each 32 ms how likely it is to be speech.
#include <graft/session.h>

#include <algorithm>
#include <array>
#include <cstdio>

int main(int argc, char** argv) try {
  graft::require(argc == 2, "usage: speech silero_vad.onnx < sound.raw");
  const graft::Session session(argv[1], {.threads = 1});

  constexpr int context = 64;  // Samples that the model hears again.
  constexpr int chunk = 512;
  std::array<float, context + chunk> sound{};
  std::array<float, 256> state{};
  const int64_t rate = 16000;

  const std::array tensors{
      graft::describe_tensor(graft::DType::f32, {1, context + chunk}, sound.data()),
      graft::describe_tensor(graft::DType::f32, {2, 1, 128}, state.data()),
      graft::describe_tensor(graft::DType::i64, {}, &rate)};
  const std::array inputs{graft::Tensor(&tensors[0]), graft::Tensor(&tensors[1]),
                          graft::Tensor(&tensors[2])};

  while (std::fread(&sound[context], sizeof(float), chunk, stdin) == chunk) {
    const std::vector<graft::Array> outputs = session.run(inputs);
    std::printf("%f\n", outputs[0].view().item<float>());
    std::ranges::copy(outputs[1].view().span<float>(), state.begin());
    std::copy(sound.end() - context, sound.end(), sound.begin());
  }
} catch (const graft::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
