// What the text of one cell may mean.
#pragma once

#include <string>
#include <string_view>

namespace stillgraph::internal::csv {

// Empty, NA, #N/A and the like.
bool IsMissing(std::string_view cell);

// Rewrites a number with a point for its `decimal` mark and no marks between groups of three
// digits: "1.234,5" becomes "1234.5". Returns false if the other mark is anywhere else. The result
// may still not be a number.
bool Respell(std::string_view cell, char decimal, std::string& plain);

// Whether it is a number whose digits are in groups, if `decimal` is the decimal mark.
bool IsGrouped(std::string_view cell, char decimal);

// With either decimal mark.
bool CouldBeNumber(std::string_view cell);

// A number or a missing value.
bool CouldBeValue(std::string_view cell);

// #N/A, and #DIV/0! or #NAME? in any language.
bool IsSpreadsheetError(std::string_view cell);

// Whether it is a word, and cannot well be a mistyped number. A cell that is `alone` in its row is
// all the evidence that there is, so "x1" passes but "ca. 5" does not.
bool IsWord(std::string_view cell, bool alone = false);

// The cell in quotes and cut short, for a message.
std::string Shown(std::string_view cell);

}  // namespace stillgraph::internal::csv
