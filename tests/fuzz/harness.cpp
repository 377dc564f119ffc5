#include "harness.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace graft::fuzz {
namespace {

std::string_view view_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

size_t write_mutant(std::string_view input, std::string_view donor, uint8_t* to, size_t room,
                    unsigned seed) {
  Random random(seed);
  // Now and then the framing breaks too.
  const std::string mutant =
      one_in(16, random) ? mutate_bytes(input) : mutate(input, donor, random);
  return mutant.copy(reinterpret_cast<char*>(to), room);
}

}  // namespace

std::string mutate_bytes(std::string_view input) {
  std::string bytes = std::string(input).append(16, '\0');
  auto* data = reinterpret_cast<uint8_t*>(bytes.data());
  bytes.resize(LLVMFuzzerMutate(data, input.size(), bytes.size()));
  return bytes;
}

int64_t telling_integer(Random& random) {
  if (!one_in(4, random)) return static_cast<int64_t>(random() % (one_in(3, random) ? 40 : 7)) - 2;
  constexpr int bits[] = {7, 8, 15, 16, 31, 32, 40, 61, 62, 63};
  const uint64_t number = (uint64_t{1} << pick(bits, random)) + random() % 3 - 1;
  return static_cast<int64_t>(one_in(3, random) ? -number : number);
}

}  // namespace graft::fuzz

// A machine with little memory: large tensors then fail at once instead of slowing the fuzzer.
// libFuzzer links libstdc++ first, whose `new` throws where the sanitizer's own would abort.
extern "C" const char* __asan_default_options() {
  return "max_allocation_size_mb=32:allocator_may_return_null=1:verify_asan_link_order=0";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    graft::fuzz::fuzz(graft::fuzz::view_of(data, size));
  } catch (const graft::Error&) {
    return 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const std::string_view input = graft::fuzz::view_of(data, size);
  return graft::fuzz::write_mutant(input, input, data, room, seed);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                            size_t donor_size, uint8_t* to, size_t room,
                                            unsigned seed) {
  using graft::fuzz::view_of;
  return graft::fuzz::write_mutant(view_of(data, size), view_of(donor, donor_size), to, room, seed);
}
