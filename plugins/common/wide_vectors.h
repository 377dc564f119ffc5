// For the few plain loops that x86's baseline instructions vectorise badly or not at all.
#pragma once

namespace graft {

#ifdef __x86_64__
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] auto run_with_avx2(Loop loop) {
  return loop();
}
#endif

// Each use compiles `loop` twice. AVX2 fuses no operations, so both give the same results.
template <class Loop>
auto in_wide_vectors(Loop loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(loop);
#endif
  return loop();
}

}  // namespace graft
