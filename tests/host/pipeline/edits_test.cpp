// "extends", and the edits to what it inherits.
#include "probe_pipeline.h"

namespace graft::testing {
namespace {

std::string extending(const std::string& keys) {
  write_file("base.json", R"({
    "passes": ["probe.a", {"repeat": ["probe.b"]}, "probe.a"],
    "executors": ["probe.cpu"]})");
  return cat(R"({"extends": "base.json", )", keys, "}");
}

std::string passes_after(const std::string& keys) {
  return outline(load_json(extending(keys)).passes);
}

TEST(PipelineEdits, AWrittenListOverridesOnlyItsOwn) {
  const auto pipeline = load_json(extending(R"("passes": ["probe.c"])"));
  EXPECT_EQ(outline(pipeline.passes), "c");
  EXPECT_EQ(pipeline.executors.size(), 1U);
}

TEST(PipelineEdits, InsertsBeforeTheFirstAndAfterTheLast) {
  EXPECT_EQ(passes_after(R"("insert": [{"pass": "probe.c", "before": "probe.a"}])"), "c a (b) a");
  EXPECT_EQ(passes_after(R"("insert": [{"pass": "probe.c", "after": "probe.a"}])"), "a (b) a c");
  EXPECT_EQ(passes_after(R"("insert": [{"pass": "probe.c", "after": "probe.b"}])"), "a (b c) a");
}

TEST(PipelineEdits, AnInsertionCanAnchorTheNext) {
  EXPECT_EQ(passes_after(R"("insert": [
    {"repeat": ["probe.c"]}, {"pass": "probe.sort", "before": "probe.c"}])"),
            "a (b) a (sort c)");
}

TEST(PipelineEdits, ReplacesAndRemovesEverywhere) {
  EXPECT_EQ(passes_after(R"("replace": {"probe.a": "probe.c"})"), "c (b) c");
  EXPECT_EQ(passes_after(R"("replace": {"probe.a": "probe.b", "probe.b": "probe.a"})"), "b (a) b");
  EXPECT_EQ(passes_after(R"("remove": ["probe.a"])"), "(b)");
  EXPECT_EQ(passes_after(R"("remove": ["probe.b"])"), "a a");
}

TEST(PipelineEdits, AnchorsHaveTheirInheritedNames) {
  EXPECT_EQ(passes_after(R"("replace": {"probe.b": "probe.sort"},
                            "insert": [{"pass": "probe.search", "after": "probe.b"}])"),
            "a (sort search) a");
}

TEST(PipelineEdits, RemovingAndInsertingMoves) {
  EXPECT_EQ(passes_after(R"("remove": ["probe.b"], "insert": [{"pass": "probe.b"}])"), "a a b");
}

TEST(PipelineEdits, ReachAllFourLists) {
  const auto pipeline = load_json(extending(R"(
    "insert": [{"frontend": "text"}, {"op": "standard-ops"},
               {"executor": "generic", "before": "probe.cpu"}],
    "replace": {"probe.cpu": {"executor": "probe.cpu", "options": {"device": 2}}})"));
  EXPECT_STREQ(pipeline.frontends.at(0)->part.name, "text");
  EXPECT_STREQ(pipeline.ops.at(0)->part.name, "standard-ops");
  EXPECT_STREQ(pipeline.executors.at(0).part->part.name, "generic");
  EXPECT_EQ(pipeline.executors.at(1).options.integer("device"), 2);

  const auto swapped = load_json(extending(R"("replace": {"probe.cpu": "generic"})"));
  EXPECT_STREQ(swapped.executors.at(0).part->part.name, "generic");
}

TEST(PipelineEdits, NameTheNearestEntry) {
  expect_refused(
      R"({"extends": "default", "insert": [{"pass": "probe.a", "after": "format-refine"}]})",
      R"(acme.json: /insert/0/after: no pass "format-refine"; did you mean "format-refiner"?)");
  expect_refused(extending(R"("remove": ["probe.cpus"])"),
                 R"(/remove/0: no part "probe.cpus"; did you mean "probe.cpu"?)");
  expect_refused(extending(R"("replace": {"probe.cpu": {"pass": "probe.a"}})"),
                 R"(/replace/probe.cpu: no pass "probe.cpu")");
}

TEST(PipelineEdits, RefuseContradictions) {
  expect_refused(extending(R"("replace": {"probe.a": "probe.c"}, "remove": ["probe.a"])"),
                 R"(/remove/0: "probe.a" is also edited by /replace/probe.a)");
  expect_refused(
      extending(R"("insert": [{"pass": "probe.c", "before": "probe.a", "after": "probe.b"}])"),
      "not both");
}

TEST(PipelineExtends, RefusesACycle) {
  write_file("other.json", R"({"extends": "./acme.json"})");
  expect_refused(R"({"extends": "other.json"})", "other.json: /extends: a cycle: ");
}

TEST(PipelineExtends, BlamesTheFileAtFault) {
  write_file("other.json", R"({"passes": ["probe.search"]})");
  expect_refused(R"({"extends": "other.json"})", "other.json: /passes/0: ");
  expect_refused(R"({"extends": "absent.json"})", "acme.json: /extends: no pipeline file");
}

}  // namespace
}  // namespace graft::testing
