// Owns the nodes, the values or the graphs of a model.
#pragma once

#include <vector>

#include "system/buffer.h"

namespace graft::ir {

// Objects lie side by side in the order of their making, which is roughly the order in which passes
// visit them. On a graph that outgrows the caches, that makes a visit several times quicker.
template <class T>
class Slab {
 public:
  Slab() = default;
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    for (T* item : items_) std::destroy_at(item);
  }

  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

  T* add() {
    if (vacant_.empty()) grow();
    items_.push_back(vacant_.back());
    vacant_.pop_back();
    return std::construct_at(items_.back());
  }

  template <class Predicate>
  void erase_if(const Predicate& is_garbage) {
    std::erase_if(items_, [&](T* item) {
      if (!is_garbage(item)) return false;
      std::destroy_at(item);
      vacant_.push_back(item);
      return true;
    });
  }

 private:
  void grow() {
    const size_t count = std::max<size_t>(items_.size(), 4);
    T* const first = reinterpret_cast<T*>(blocks_.emplace_back(count * sizeof(T)).data());
    for (size_t i = count; i-- > 0;) vacant_.push_back(first + i);
  }

  std::vector<Buffer> blocks_;
  std::vector<T*> items_;
  std::vector<T*> vacant_;  // The last is used first.
};

}  // namespace graft::ir
