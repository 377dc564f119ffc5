# Only Highway's headers: see vector/target.cpp.
target_include_directories(${name} SYSTEM PRIVATE
  $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
# The kernels keep vectors in arrays, which scalable vectors forbid. Leaving out the targets before
# AVX2 halves the build time; such processors get the scalar one.
target_compile_definitions(${name} PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(GRAFT_SANITIZE)
  # Unrolled tiles take minutes to instrument, and Highway's assertions need its library.
  target_compile_definitions(${name} PRIVATE GRAFT_UNROLL= GRAFT_INLINE_LAMBDA= HWY_IS_DEBUG_BUILD=0)
endif()
