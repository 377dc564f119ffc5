// Tensors that are large enough for `generic` to share them among its threads.
#include "support/testing.h"

namespace graft::testing {
namespace {

TEST(ConcurrentKernels, GiveTheAnswersOfOneThread) {
  const std::string operands = R"(
    graph(%x: f32[2,4,96,96], %i: i64[2,4,96,96], %grid: f32[2,96,96,2]) {
      %one = const i64[] [1]
      %axes = const i64[1] [2]
      %twos = const i64[4] [1,2,1,2]
      %pads = const i64[8] [0,0,1,2,0,0,3,4]
      %scales = const f32[4] [1,1,1.5,1.5]
      %rows = const i64[5] [3,0,1,2,1]
      %mask = Greater(%i, %one)
  )";
  for (const char* node : {
           "%y = Add(%x, %x)",
           "%y = Exp(%x)",
           "%y = Where(%mask, %i, %one)",
           "%y = Cast(%x) {to = 10}",
           "%y = Transpose(%x) {perm = [0,3,1,2]}",
           "%y = Concat(%x, %x) {axis = 2}",
           "%y = Tile(%x, %twos)",
           "%y = Pad(%x, %pads) {mode = \"reflect\"}",
           "%y = Gather(%x, %rows) {axis = 1}",
           "%y = GatherElements(%x, %i) {axis = 2}",
           "%y = ScatterElements(%x, %i, %x) {axis = 2, reduction = \"add\"}",
           "%y = Trilu(%x)",
           "%y = ReduceSum(%x, %axes)",
           "%y = ArgMax(%x) {axis = 3}",
           "%y = CumSum(%x, %one)",
           "%y, %places = TopK(%x, %axes)",
           "%y = Resize(%x, _, %scales) {mode = \"cubic\"}",
           "%y = GridSample(%x, %grid)",
           "%y = DFT(%grid)",
       }) {
    SCOPED_TRACE(node);
    const std::string graph = cat(operands, node, "\nreturn %y }");
    const Session alone = Session::from_bytes(graph, {.pipeline = "reference", .threads = 1});
    const Session shared = Session::from_bytes(graph, {.pipeline = "reference", .threads = 2});
    const std::vector<Array> inputs = random_inputs(alone);
    expect_close(run(shared, inputs)[0].view(), run(alone, inputs)[0].view());
  }
}

}  // namespace
}  // namespace graft::testing
