// What Highway's dispatch asks of its library. The library itself is not linked, because loading it
// calibrates a timer for longer than a small model takes to compile.
#include <graft/error.h>
#include <hwy/targets.h>

#include <cstdlib>

#include "vector/routines.h"

namespace hwy {

int64_t SupportedTargets() {
  int64_t targets = HWY_SCALAR | HWY_EMU128 | HWY_STATIC_TARGET;
#if HWY_ARCH_X86
  if (!__builtin_cpu_supports("x86-64-v3")) return targets;
  targets |= HWY_AVX2;
  if (!__builtin_cpu_supports("x86-64-v4")) return targets;
  targets |= HWY_AVX3;
  // Every processor with these two has the target's other extensions.
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi2"))
    targets |= HWY_AVX3_DL;
#endif
  return targets;
}

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

}  // namespace hwy

namespace graft::simd {

void choose_target() {
  int64_t targets = hwy::SupportedTargets();
  if (const char* limit = std::getenv("GRAFT_SIMD")) {
    // Better targets have lower bits.
    const std::string_view name(limit);
    require(name == "vnni" || name == "avx512" || name == "avx2" || name == "scalar",
            "GRAFT_SIMD is \"", name, "\"; it can be vnni, avx512, avx2 or scalar");
    if (name != "vnni")
      targets &= -(name == "avx512" ? HWY_AVX3 : name == "avx2" ? HWY_AVX2 : HWY_EMU128);
  }
  hwy::GetChosenTarget().Update(targets);
}

}  // namespace graft::simd
