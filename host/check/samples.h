// Patterns from which graphs are drawn. The file configs/check.samples describes their notation.
#pragma once

#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace graft {

class Samples {
 public:
  explicit Samples(const std::filesystem::path& file);

  std::vector<std::string> ops() const;
  // `count` graphs, in the text form, from each of the op's patterns.
  std::vector<std::string> draw(const std::string& op, size_t count, std::mt19937_64& random) const;

 private:
  class Draw;

  std::map<std::string, std::string> definitions_;
  std::map<std::string, std::vector<std::string>> patterns_;  // By op.
};

}  // namespace graft
