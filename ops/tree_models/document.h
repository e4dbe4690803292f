// JSON and UBJSON, as XGBoost writes them. Its JSON has NaN, which libraries refuse, and nearly all
// of a model is lists of numbers, most of them never needed. So such a list is only found here, and
// is read when it is asked for. Errors are thrown, as in failure.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillgraph::importer {

// It points into the bytes that it was parsed from.
struct Document {
  enum Kind : uint8_t { kObject, kList, kNumbers, kScalar };

  // Null if there is no such member.
  const Document* Find(std::string_view key) const;
  const Document& operator[](std::string_view key) const;

  // Of a list of objects or of lists.
  const std::vector<Document>& Items() const;
  // A string, or how a number is spelt.
  const std::string& Text() const;
  std::vector<std::string> Texts() const;
  // These two may also be in a string, as XGBoost's parameters are. T is int64_t or float.
  int64_t Integer() const;
  template <class T>
  std::vector<T> Numbers() const;

  Kind kind = kScalar;
  char type = 0;     // UBJSON's marker for kNumbers, or 0 if they are text.
  std::string name;  // Its key, or that of the list that it is in.
  std::string text;
  std::string_view numbers;
  std::vector<Document> items;
};

Document ParseDocument(std::string_view bytes);

}  // namespace stillgraph::importer
