#include "pipeline/order.h"

#include <algorithm>
#include <set>

#include "loader/installation.h"
#include "loader/listing.h"

namespace graft {
namespace {

// Empty if none of them establishes the property.
std::string establisher_among(const std::vector<PassEntry>& passes, const std::string& property) {
  for (const auto& [pass, repeat] : passes) {
    const GraftNames names = pass.part ? pass.part->establishes : GraftNames{};
    if (std::ranges::contains(std::span(names.items, names.count), property))
      return pass.part->part.name;
    if (std::string name = establisher_among(repeat, property); !name.empty()) return name;
  }
  return {};
}

// Only shipped plugins are loaded for a hint, never a user's that the pipeline does not name.
std::string shipped_establisher(const std::string& property) {
  std::string vendors;  // Graft's own passes, which have no dot, suit more pipelines.
  for (const PartReport& part : list_libraries(files_by_stem(shipped_plugins_dir(), ".so")).parts) {
    if (!std::ranges::contains(part.establishes, property)) continue;
    if (library_name_of(part.name) == part.name) return part.name;
    vendors = part.name;
  }
  return vendors;
}

class OrderCheck {
 public:
  explicit OrderCheck(const Pipeline& pipeline) : pipeline_(pipeline) {}

  void run(const std::vector<PassEntry>& passes) {
    for (const auto& [pass, repeat] : passes) {
      if (pass.part) {
        run(pass);
      } else {
        // The second round sees what the first leaves, and every later one sees the same.
        run(repeat);
        run(repeat);
      }
    }
  }

  template <class Table>
  void check_needs(const Configured<Table>& user) const {
    std::vector<std::string> needs = strings_of(user.part->needs);
    // A run gives each kernel the shapes that its producers gave.
    if (std::is_same_v<Table, GraftExecutor>) needs.emplace_back(edges_agree);
    for (const std::string& property : needs)
      if (!holding_.contains(property))
        user.place.fail(kind_name(kind_of<Table>), " \"", user.part->part.name, "\" needs \"",
                        property, '"', why_missing(property));
  }

 private:
  void run(const Configured<GraftPass>& pass) {
    check_needs(pass);
    for (const std::string& property : strings_of(pass.part->destroys))
      if (holding_.erase(property)) destroyers_[property] = pass.part->part.name;
    for (const std::string& property : strings_of(pass.part->establishes))
      holding_.insert(property);
  }

  std::string why_missing(const std::string& property) const {
    std::string text;
    if (const auto destroyer = destroyers_.find(property); destroyer != destroyers_.end())
      text = cat(", which \"", destroyer->second, "\" destroys before it");
    std::string remedy = establisher_among(pipeline_.passes, property);
    if (remedy.empty()) remedy = shipped_establisher(property);
    if (remedy.empty()) return text + "; no pass of the pipeline establishes it";
    return cat(text, "; run \"", remedy, text.empty() ? "\" before it" : "\" between them");
  }

  const Pipeline& pipeline_;
  std::set<std::string> holding_{edges_agree};
  std::map<std::string, std::string> destroyers_;
};

}  // namespace

void check_order(const Pipeline& pipeline) {
  OrderCheck check(pipeline);
  check.run(pipeline.passes);
  for (const auto& executor : pipeline.executors) check.check_needs(executor);
}

}  // namespace graft
