// ONNX's functions, apart from attention.
#include "expansions.h"

namespace graft::functions {
namespace {

Exprs mean_variance_normalization(const Function& f) {
  const auto mean = [&](const Expr& x) { return op("ReduceMean", {x, Sizes(f.ints("axes"))}); };
  const Expr centred = f[0] - mean(f[0]);
  return {centred / (op("Sqrt", {mean(centred * centred)}) + 1e-9)};
}

}  // namespace

void add_standard_expansions(Expansions& table) {
  table["MeanVarianceNormalization"] = mean_variance_normalization;
}

}  // namespace graft::functions
