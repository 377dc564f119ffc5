// hoist-invariants, and lists that a loop fills in place.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::HasSubstr;

// The names of the rules that the pass applies, after checking that the results stay the same.
std::vector<std::string> rules_applied(const std::string& graph, const InputShapes& shapes = {}) {
  expect_matches_reference(graph, shapes);
  std::vector<std::string> names;
  for (const PassReport& pass : inspect_text(graph).passes)
    if (pass.name == "hoist-invariants")
      for (const auto& [name, count] : pass.rewrites) names.insert(names.end(), count, name);
  return names;
}
using Names = std::vector<std::string>;

const std::string lookup_loop = R"(
  graph(%n: i64[1], %x: f32[32], %table: f32[4,32], %at: i64[]) {
    %y, %all = Loop(%n, _, %x, %table, %at) {num_carried = 1} graph(%i, %go, %a, %t, %k) {
      %row = Gather(%t, %k)  %b = Add(%a, %row)  return %go, %b, %row
    }
    return %y, %all
  })";

TEST(HoistInvariants, ALoopThatDoesNotRunDoesNotFail) {
  const Session session(write_file("lookup.graft", lookup_loop));
  std::vector<Array> inputs = random_inputs(session);
  inputs[0] = array<int64_t>({1}, {0});
  inputs[3] = array<int64_t>({}, {7});
  const auto outputs = run(session, inputs);
  expect_close(outputs[0].view(), inputs[1].view());
  EXPECT_EQ(outputs[1].view().shape(), (Sizes{0, 32}));

  inputs[0] = array<int64_t>({1}, {3});
  EXPECT_THAT(error_of([&] { run(session, inputs); }), HasSubstr("\"row\""));

  inputs[3] = array<int64_t>({}, {2});
  const Session reference(write_file("lookup.graft", lookup_loop), {"reference"});
  for (const size_t i : {0, 1})
    expect_close(run(session, inputs)[i].view(), run(reference, inputs)[i].view());

  std::vector<TraceEvent> trace;
  run(session, inputs, {.trace = &trace});
  const auto is_lookup = [](const TraceEvent& event) {
    return event.kind == TraceEvent::Kind::kernel && event.node->op == "Gather";
  };
  EXPECT_EQ(std::ranges::count_if(trace, is_lookup), 1);
}

TEST(HoistInvariants, OutOfAScan) {
  const std::string graph = R"(
    graph(%h: f32[20], %xs: f32[t,20], %k: f32[20]) {
      %last, %ys = Scan(%h, %xs, %k) {num_states = 1} graph(%a, %x, %c) {
        %e = Exp(%c)  %f = Neg(%e)  %s = Add(%a, %x)  %b = Mul(%s, %f)  %y = Sub(%b, %e)
        return %b, %y
      }
      return %last, %ys
    })";
  EXPECT_EQ(rules_applied(graph), Names{"Scan"});
  expect_matches_reference(graph, {{"xs", {0, 20}}});
}

TEST(HoistInvariants, OutOfAWhile) {
  EXPECT_EQ(rules_applied(R"(
    graph(%x: f32[20], %k: f32[20], %n: i64[]) {
      %zero = const i64[] [0]
      %count, %y = While(%zero, %x, %k, %n) {num_carried = 2}
        graph(%i, %a, %c, %limit) { %go = Less(%i, %limit)  return %go }
        graph(%i, %a, %c, %limit) {
          %one = const i64[] [1]  %j = Add(%i, %one)  %t = Tanh(%c)  %b = Mul(%a, %t)
          return %j, %b
        }
      return %count, %y
    })"),
            Names{"While"});
}

TEST(HoistInvariants, LeavesWhatVariesOrIsFree) {
  expect_no_rewrite("hoist-invariants", R"(
    graph(%n: i64[], %x: f32[1,20], %k: f32[20], %s: f32[]) {
      %y = Loop(%n, _, %x, %k, %s) {num_carried = 1} graph(%i, %go, %a, %c, %scale) {
        %axes = const i64[1] [0]  %view = Unsqueeze(%c, %axes)  %small = Neg(%scale)
        %t = Tanh(%a)  %u = Add(%t, %view)  %b = Mul(%u, %small)
        return %go, %b
      }
      return %y
    })");
}

std::string recurrence(const std::string& product, const std::string& proceeds) {
  return cat(R"(
    graph(%x: f32[t,b,2], %h: f32[b,2]) {
      %n = Shape(%x) {end = 1}
      %y = Loop(%n, _, %h, %x) {num_carried = 1} graph(%i, %go, %a, %rows) {
        %w = const f32[2,2] [1, 2, 3, 5]  %bias = const f32[2] [1, -1]  %two = const i64[] [2]
        %early = Less(%i, %two)  %row = Gather(%rows, %i)  %p = )",
             product, "  %s = Add(%a, %p)  %next = Tanh(%s)  return ", proceeds, R"(, %next
      }
      return %y
    })");
}

TEST(HoistInvariants, MultipliesAllRowsAtOnce) {
  for (const char* product : {"MatMul(%row, %w)", "Gemm(%row, %w, %bias) {transB = 1}"}) {
    EXPECT_EQ(rules_applied(recurrence(product, "%go")), (Names{"Loop", "all rows"}));
    expect_matches_reference(recurrence(product, "%go"), {{"x", {0, 3, 2}}, {"h", {3, 2}}});
    expect_matches_reference(recurrence(product, "%go"), {{"x", {3, 0, 2}}, {"h", {0, 2}}});
    EXPECT_EQ(rules_applied(recurrence(product, "%early")), Names{});
  }
}

// Item i of the list becomes `item`, in each of five iterations.
std::vector<float> filled_list(int64_t length, int grows, const std::string& item) {
  const Session session(write_file("list.graft", cat(R"(
    graph(%x: f32[n]) {
      %five = const i64[] [5]  %start = ListFromTensor(%x)
      %end, %read = Loop(%five, _, %start) {num_carried = 1} graph(%i, %go, %list) {
        %v = Cast(%i) {to = 1}  %next = ListSet(%list, %i, %v) {grows = )",
                                                     grows, "}\n", item, R"(
        return %go, %next, %seen
      }
      %y = ListStack(%end)  %both = Concat(%y, %read) {axis = 0}
      return %both
    })")));
  const std::vector<float> nines(length, 9);
  const Array x(describe_tensor(DType::f32, {length}, nines.data()));
  return run(session, {x})[0].view().to_vector<float>();
}

TEST(ListSet, FillsACarriedList) {
  const std::string nothing = "%seen = Neg(%v)";
  EXPECT_EQ(filled_list(6, 0, nothing), (std::vector<float>{0, 1, 2, 3, 4, 9, 0, -1, -2, -3, -4}));
  EXPECT_EQ(filled_list(0, 1, nothing), (std::vector<float>{0, 1, 2, 3, 4, 0, -1, -2, -3, -4}));
  for (const int64_t length : {0, 3})
    EXPECT_THAT(error_of([&] { filled_list(length, 0, nothing); }), HasSubstr("outside a list"));
}

TEST(ListSet, KeepsAListThatIsReadLater) {
  EXPECT_EQ(filled_list(5, 0, "%seen = ListGet(%list, %i)"),
            (std::vector<float>{0, 1, 2, 3, 4, 9, 9, 9, 9, 9}));
}

}  // namespace
}  // namespace graft::testing
