// Finding parts: the search path, and the names that reach a library.
#include <graft/plugins.h>

#include <cstdlib>
#include <fstream>

#include "probe_pipeline.h"

namespace graft::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

// A folder whose probe.so cannot load, so that the error says which folder won.
fs::path decoy_folder(const std::string& name) {
  const fs::path folder = write_file("acme.json", "").parent_path() / name;
  fs::create_directory(folder);
  std::ofstream(folder / "probe.so") << "not a library";
  return folder;
}

std::string error_loading(const std::string& keys, const std::vector<fs::path>& folders) {
  const auto file = write_file("acme.json", cat('{', keys, R"("passes": ["probe.a"]})"));
  return error_of([&] { load_pipeline(file.string(), folders); });
}

class SearchPath : public ::testing::Test {
 protected:
  void TearDown() override {
    unsetenv("GRAFT_PLUGIN_PATH");
    fs::current_path(original_);
  }

 private:
  fs::path original_ = fs::current_path();
};

TEST_F(SearchPath, IsArgumentsThenFileThenEnvironment) {
  setenv("GRAFT_PLUGIN_PATH", cat("/no/such:", decoy_folder("environment").string()).c_str(), 1);
  decoy_folder("file");
  const std::string in_file = R"("plugin_paths": ["file"], )";
  EXPECT_THAT(error_loading(in_file, {decoy_folder("argument")}), HasSubstr("argument/probe.so"));
  EXPECT_THAT(error_loading(in_file, {}), HasSubstr("file/probe.so"));
  EXPECT_THAT(error_loading("", {}), HasSubstr("environment/probe.so"));
}

TEST_F(SearchPath, PutsAnHeirsFoldersBeforeItsParents) {
  decoy_folder("heir");
  write_file("base.json", R"({"plugin_paths": [")" PROBE_FOLDER R"("]})");
  EXPECT_THAT(error_loading(R"("extends": "base.json", "plugin_paths": ["heir"], )", {}),
              HasSubstr("heir/probe.so"));
  const auto heir = write_file("acme.json", R"({"extends": "base.json", "passes": ["probe.a"]})");
  EXPECT_EQ(outline(load_pipeline(heir.string(), {}).passes), "a");
}

TEST_F(SearchPath, NeverHasTheCurrentDirectory) {
  fs::current_path(PROBE_FOLDER);
  setenv("GRAFT_PLUGIN_PATH", "::", 1);
  EXPECT_THAT(error_loading("", {}), HasSubstr("probe.so is not in "));
}

TEST_F(SearchPath, RefusesAnArgumentThatIsNoFolder) {
  EXPECT_EQ(error_loading("", {"/no/such"}), R"(no plugin folder "/no/such")");
}

TEST(Loader, RefusesAPathAsAName) {
  expect_refused(R"({"passes": ["../probe/probe"]})", "is no part's name");
  expect_refused(R"({"passes": [")" PROBE_FOLDER R"(/probe"]})", "is no part's name");
}

TEST(Loader, SuggestsTheNearestName) {
  expect_refused(R"({"passes": ["probe.sorts"]})", R"(probe.so; did you mean "probe.sort"?)");
  expect_refused(R"({"executors": ["generik"]})", R"(did you mean "generic"?)");
}

TEST(Loader, SaysWhenAPartIsOfAnotherKind) {
  expect_refused(R"({"passes": ["generic"]})", R"(its "generic" is of the kind "executor")");
  expect_refused(R"({"passes": ["probe.cpu"]})", R"(its "probe.cpu" is of the kind "executor")");
}

TEST(Loader, APartOutlivesItsLoader) {
  const auto pass = Loader({PROBE_FOLDER}).find<GraftPass>("probe.sort");
  EXPECT_THAT(strings_of(pass->establishes), ElementsAre("sorted"));
}

TEST(Listing, DescribesParts) {
  const auto listing = list_plugins({.plugins = {PROBE_FOLDER}});
  EXPECT_THAT(listing.problems, ElementsAre());
  const auto tuned = std::ranges::find(listing.parts, "probe.tuned", &PartReport::name);
  ASSERT_NE(tuned, listing.parts.end());
  EXPECT_EQ(tuned->kind, "pass");
  EXPECT_EQ(tuned->library, fs::path(PROBE_FOLDER) / "probe.so");
  EXPECT_THAT(tuned->options, ElementsAre(Pair("axes", "[1,2]"), Pair("limit", "4"),
                                          Pair("mode", R"("fast")"), Pair("scale", "0.5"),
                                          Pair("skip", R"(["Relu"])"), Pair("weights", "[1.5]")));
}

TEST(Listing, ReportsProblemsAndCarriesOn) {
  const fs::path folder = decoy_folder("problems");
  fs::copy_file(fs::path(PROBE_FOLDER) / "probe.so", folder / "renamed.so",
                fs::copy_options::overwrite_existing);
  const auto listing = list_plugins({.plugins = {folder}});
  EXPECT_THAT(listing.problems, Contains(HasSubstr("cannot load")));
  EXPECT_THAT(listing.problems, Contains(HasSubstr("would look for in probe.so")));
  EXPECT_FALSE(listing.parts.empty());
}

}  // namespace
}  // namespace graft::testing
