// Reading a pipeline file: syntax, schema, options and order.
#include "probe_pipeline.h"

namespace graft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(PipelineFile, ShippedOnesLoad) {
  const Pipeline reference = load_pipeline("reference", {});
  EXPECT_STREQ(reference.passes.at(0).pass.part->part.name, "structure-loops");
  EXPECT_STREQ(reference.executors.at(0).part->part.name, "generic");
  EXPECT_STREQ(load_pipeline("default", {}).executors.at(0).part->part.name, "simd");
}

TEST(PipelineFile, NamesWhatIsMissing) {
  EXPECT_THAT(error_of([] { load_pipeline("defualt", {}); }),
              HasSubstr(R"(did you mean "default"?)"));
  EXPECT_EQ(error_of([] { load_pipeline("no/such.json", {}); }),
            R"(no pipeline file "no/such.json")");
  EXPECT_THAT(error_of([] { load_pipeline(PROBE_FOLDER, {}); }), HasSubstr("is a folder"));
}

TEST(PipelineFile, AllowsCommentsBomAndCrlf) {
  const auto pipeline =
      load_json("\xEF\xBB\xBF// One.\r\n{\r\n\"passes\": [/* Two. */ \"probe.a\"]\r\n}\r\n");
  EXPECT_EQ(outline(pipeline.passes), "a");
}

TEST(PipelineFile, NestsRepeats) {
  const auto pipeline = load_json(
      R"({"passes": [{"repeat": ["probe.a", {"repeat": [{"pass": "probe.b"}]}]}, "probe.c"]})");
  EXPECT_EQ(outline(pipeline.passes), "(a (b)) c");
}

TEST(PipelineFile, RefusesBadSyntax) {
  expect_refused("", "acme.json: parse error at line 1");
  expect_refused("{\n\"passes\": [,]}", "acme.json: parse error at line 2");
  expect_refused(R"({"passes": ["probe.a", {"pass": "probe.a", "pass": "probe.b"}]})",
                 R"(acme.json: /passes/1/pass: duplicate key "pass")");
  expect_refused(std::string(100000, '['), "levels deep");
}

TEST(PipelineFile, RefusesUnknownKeys) {
  expect_refused(R"({"pases": []})",
                 R"(acme.json: /pases: unknown key "pases"; did you mean "passes"?)");
  expect_refused(R"({"passes": [{"repeat": [{"pass": "probe.a", "option": {}}]}]})",
                 R"(/passes/0/repeat/0/option: unknown key "option"; did you mean "options"?)");
  expect_refused(R"({"executors": [{"pass": "probe.a"}]})",
                 R"(valid names: "executor", "options")");
}

TEST(PipelineFile, RefusesWrongTypes) {
  expect_refused("[]", "acme.json: expected object, found array");
  expect_refused(R"({"passes": "probe.a"})", "/passes: expected array, found string");
  expect_refused(R"({"passes": ["probe.a", 3]})", "/passes/1: expected string or object");
  expect_refused(R"({"passes": [""]})", "/passes/0: must not be empty");
  expect_refused(R"({"replace": {"a/b": null}})", "/replace/a~1b: expected string or object");
  expect_refused(R"({"passes": [{}]})", "/passes/0: an entry has exactly one of");
  expect_refused(R"({"passes": [{"pass": "probe.a", "repeat": []}]})", "exactly one of");
  expect_refused(R"({"passes": [{"repeat": [], "options": {}}]})", "a repeat has no options");
}

TEST(PipelineFile, RefusesAnExecutorListedTwice) {
  expect_refused(R"({"executors": ["probe.cpu", "probe.cpu"]})",
                 R"(/executors/1: executor "probe.cpu" is listed twice)");
}

std::string tuned(const std::string& options) {
  return cat(R"({"passes": [{"pass": "probe.tuned", "options": {)", options, "}}]}");
}

TEST(PipelineOptions, LieOverTheDefaults) {
  const Attributes options = load_json(tuned(R"("mode": "exact")")).passes.at(0).pass.options;
  EXPECT_EQ(options.text("mode"), "exact");
  EXPECT_EQ(options.integer("limit"), 4);

  const auto pipeline =
      load_json(R"({"executors": [{"executor": "probe.cpu", "options": {"device": 1}}]})");
  EXPECT_EQ(pipeline.executors.at(0).options.integer("device"), 1);
}

TEST(PipelineOptions, TakeTheTypesOfTheirDefaults) {
  const auto pipeline =
      load_json(tuned(R"("limit": true, "scale": 2, "axes": [3], "weights": [1, 2], "skip": [])"));
  const Attributes& options = pipeline.passes.at(0).pass.options;
  EXPECT_EQ(options.integer("limit"), 1);
  EXPECT_EQ(options.real("scale"), 2);
  EXPECT_EQ(options.ints("axes")[0], 3);
  EXPECT_THAT(std::vector(options.reals("weights").begin(), options.reals("weights").end()),
              ElementsAre(1, 2));
  EXPECT_TRUE(options.texts("skip").empty());
}

TEST(PipelineOptions, MustBeDeclaredAndWellTyped) {
  expect_refused(tuned(R"("limt": 1)"),
                 R"(/passes/0/options/limt: pass "probe.tuned" has no option "limt"; )"
                 R"(did you mean "limit"?)");
  expect_refused(tuned(R"("limit": 1.5)"), R"(option "limit" must be an integer)");
  expect_refused(tuned(R"("limit": 9223372036854775808)"), "must be an integer");
  expect_refused(tuned(R"("mode": 1)"), "must be a string");
  expect_refused(tuned(R"("axes": 1)"), "must be a list of integers");
  expect_refused(tuned(R"("skip": ["Relu", 1])"), "either numbers or strings");
  expect_refused(tuned(R"("axes": [[1]])"), "/passes/0/options/axes/0: expected number or string");
}

TEST(PipelineOrder, AcceptsNeedsThatAreMet) {
  const auto pipeline = load_json(R"({
    "passes": ["probe.shuffle", "probe.sort", {"repeat": ["probe.search"]}],
    "executors": ["probe.npu", "probe.cpu"]})");
  EXPECT_EQ(outline(pipeline.passes), "shuffle sort (search)");
  ASSERT_EQ(pipeline.layouts.size(), 1U);
  EXPECT_STREQ(pipeline.layouts[0]->part.name, "probe.tiled");
}

TEST(PipelineOrder, NamesThePassThatWouldEstablish) {
  expect_refused(R"({"passes": ["probe.search", "probe.sort"]})",
                 R"(/passes/0: pass "probe.search" needs "sorted"; run "probe.sort" before it)");
  expect_refused(R"({"passes": ["probe.place"]})", R"(run "format-refiner" before it)");
  expect_refused(R"({"executors": ["probe.npu"]})",
                 R"(/executors/0: executor "probe.npu" needs "sorted"; no pass)");
}

TEST(PipelineOrder, NamesThePassThatDestroyed) {
  expect_refused(R"({"passes": ["probe.sort", "probe.shuffle", "probe.search"]})",
                 R"(which "probe.shuffle" destroys before it; run "probe.sort" between them)");
}

TEST(PipelineOrder, SeesTheSecondRoundOfARepeat) {
  expect_refused(
      R"({"passes": ["probe.sort", {"repeat": ["probe.search", "probe.shuffle"]}]})",
      R"(/passes/1/repeat/0: pass "probe.search" needs "sorted", which "probe.shuffle")");
}

}  // namespace
}  // namespace graft::testing
