#include "check/samples.h"

#include <graft/error.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>

namespace graft {
namespace {

// The length of the text before the first of `stops` that no parentheses enclose.
size_t length_before(std::string_view text, std::string_view stops) {
  size_t length = 0;
  for (int depth = 0; length < text.size(); ++length) {
    if (depth == 0 && stops.contains(text[length])) break;
    depth += (text[length] == '(') - (text[length] == ')');
  }
  return length;
}

bool is_in_name(char letter) { return std::isalpha(letter) || letter == '_'; }

}  // namespace

// The choices made for one graph.
class Samples::Draw {
 public:
  Draw(const Samples& samples, const std::string& op, std::mt19937_64& random)
      : samples_(samples), random_(random), settled_{{"op", op}} {}

  std::string expand(std::string_view text) {
    std::string result;
    for (size_t mark = 0; (mark = text.find('$')) != std::string_view::npos;) {
      result += text.substr(0, mark);
      text.remove_prefix(mark + 1);
      if (text.starts_with('(')) {
        const size_t length = length_before(text.substr(1), ")");
        result += choose(text.substr(1, length));
        text = text.substr(length + 2);
      } else {
        const std::string name(text.begin(), std::ranges::find_if_not(text, is_in_name));
        result += value_of(name);
        text.remove_prefix(name.size());
      }
    }
    return result += text;
  }

 private:
  std::string choose(std::string_view text) {
    std::vector<std::string_view> choices;
    for (size_t start = 0; start <= text.size(); start += choices.back().size() + 1)
      choices.push_back(text.substr(start, length_before(text.substr(start), "|")));
    return expand(choices[random_() % choices.size()]);
  }

  std::string value_of(const std::string& name) {
    if (settled_.contains(name)) return settled_[name];
    require(samples_.definitions_.contains(name), "the samples do not define $", name);
    std::string value = choose(samples_.definitions_.at(name));
    if (std::islower(name[0])) settled_[name] = value;
    return value;
  }

  const Samples& samples_;
  std::mt19937_64& random_;
  std::map<std::string, std::string> settled_;
};

Samples::Samples(const std::filesystem::path& file) {
  std::ifstream stream(file);
  require(stream.good(), "cannot read ", file.string());
  std::vector<std::string> ops;  // Under the last heading.
  for (std::string line; std::getline(stream, line);) {
    if (line.empty() || line.starts_with("//")) continue;
    if (line.starts_with('[')) {
      std::istringstream names(line.substr(1, line.size() - 2));
      ops.assign(std::istream_iterator<std::string>(names), {});
      for (const std::string& op : ops) patterns_[op].emplace_back();
    } else if (line.starts_with('$')) {
      const size_t equals = line.find(" = ");
      definitions_[line.substr(1, equals - 1)] = line.substr(equals + 3);
    } else {
      for (const std::string& op : ops) patterns_[op].back() += line + '\n';
    }
  }
}

std::vector<std::string> Samples::ops() const {
  std::vector<std::string> names;
  names.reserve(patterns_.size());
  for (const auto& [op, patterns] : patterns_) names.push_back(op);
  return names;
}

std::vector<std::string> Samples::draw(const std::string& op, size_t count,
                                       std::mt19937_64& random) const {
  std::vector<std::string> graphs;
  for (const std::string& pattern : patterns_.at(op))
    for (size_t i = 0; i < count; ++i) graphs.push_back(Draw(*this, op, random).expand(pattern));
  return graphs;
}

}  // namespace graft
