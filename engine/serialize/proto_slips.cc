#include "stillgraph/engine/serialize/proto_slips.h"

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/serialize/proto_tokens.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Tokenizer = pb::io::Tokenizer;

template <class Descriptor, class Member>
std::string SuggestMember(std::string_view word, const Descriptor& type, int count, Member member) {
  std::vector<std::string_view> names;
  names.reserve(count);
  for (int i = 0; i < count; ++i) names.push_back((type.*member)(i)->name());
  std::erase(names, "DTYPE_UNSPECIFIED");
  return Suggestion(word, names);
}

// "float32" and "double" are F32 and F64.
std::string OurDTypeName(std::string_view word) {
  const std::string name = absl::AsciiStrToUpper(word);
  if (name == "FLOAT") return "F32";
  if (name == "DOUBLE") return "F64";
  if (name == "HALF") return "F16";
  return absl::StrReplaceAll(name, {{"FLOAT", "F"}, {"UINT", "U"}, {"INT", "I"}});
}

std::string HintForField(std::string_view word, const pb::Descriptor& type) {
  if (type.name() == "Placeholder" && IsAmong(word, "shape dims sizes"))
    return "; write each axis as dim { size: 3 } or dim { symbol: \"rows\" }";
  if (type.name() == "Attr" && IsAmong(word, "value int float string bool"))
    return "; a value goes by its kind: b, i, f, s, dtype, ints, floats or dim";
  if (type.name() == "Node" && word == "name") return "; a node goes by its output";
  if (type.name() == "Graph" && IsAmong(word, "input output"))
    return word == "input" ? "; did you mean \"placeholder\"?" : "; did you mean \"fetch\"?";
  return SuggestMember(word, type, type.field_count(), &pb::Descriptor::field);
}

bool IsClosed(std::string_view quoted) { return quoted.size() > 1 && quoted.back() == quoted[0]; }

// A parser that follows the schema. Each function returns whether to go on.
class Finder {
 public:
  Finder(std::string_view text, TextPlace gave_up) : tokens_(text), gave_up_(gave_up) {
    Advance();
    Advance();
  }

  std::optional<Slip> Find() && {
    Fields(*proto::Graph::descriptor(), nullptr);
    return std::move(slip_);
  }

 private:
  void Advance() {
    const Token* const next = tokens_.Next();
    token_ = std::exchange(after_, next != nullptr ? *next : Token{.type = Tokenizer::TYPE_END});
  }
  bool IsNextField() const {
    return token_.type == Tokenizer::TYPE_IDENTIFIER && (after_.text == ":" || after_.text == "{");
  }
  bool Take(std::string_view text) {
    if (token_.text != text) return false;
    Advance();
    return true;
  }
  template <class... Words>
  bool Report(const Token& at, const Words&... words) {
    if (PlaceOf(at) <= gave_up_) slip_ = {PlaceOf(at), absl::StrCat(words...)};
    return false;
  }

  // `opener` is null for the graph itself.
  bool Fields(const pb::Descriptor& type, const Token* opener) {
    while (token_.type != Tokenizer::TYPE_END && token_.text != "}" && token_.text != ">") {
      if (token_.text == "/") return Report(token_, "a comment begins with #");
      if (token_.type == Tokenizer::TYPE_STRING && type.FindFieldByName(Unquoted()))
        return Report(token_, "a field's name has no quotes: ", Unquoted());
      if (token_.type != Tokenizer::TYPE_IDENTIFIER || gave_up_ < PlaceOf(token_)) return false;
      const Field* const field = type.FindFieldByName(token_.text);
      if (field == nullptr) return ReportUnknown(type, opener);
      Advance();
      if (!Values(*field)) return false;
      if (!Take(",")) Take(";");
    }
    if (token_.type == Tokenizer::TYPE_END)
      return opener && Report(*opener, "this ", opener->text, " is not closed");
    return opener ? (Advance(), true) : Report(token_, "this ", token_.text, " closes nothing");
  }

  bool ReportUnknown(const pb::Descriptor& type, const Token* opener) {
    const bool is_entry = IsAmong(token_.text, "placeholder constant node fetch alias");
    if (opener != nullptr && is_entry && token_.column == 0)
      return Report(*opener, "this ", opener->text, " is not closed before the ", token_.text,
                    " on line ", token_.line + 1);
    return Report(token_, "unknown field ", Quoted(token_.text), " in ",
                  absl::AsciiStrToLower(type.name()), HintForField(token_.text, type));
  }

  bool Values(const Field& field) {
    if (token_.text == "=")
      return Report(token_, "write \"", field.name(), field.message_type() ? " {" : ":",
                    "\", with no =");
    if (!Take(":") && field.message_type() == nullptr && token_.text != "{")
      return Report(token_, "write a colon after \"", field.name(), "\"");
    if (token_.text == "(") return Report(token_, "a list goes in square brackets");
    if (token_.text == "[" && !field.is_repeated())
      return Report(token_, field.name(), " takes one value, not a list");
    const Token opener = token_;
    if (!Take("[")) return Value(field);
    while (!Take("]")) {
      if (token_.text == "[") return Report(token_, "a list is flat, in row-major order");
      if (!Value(field)) return false;
      const Token comma = token_;
      if (Take(",") && token_.text == "]") return Report(comma, "a list has no comma at its end");
      if (comma.text == "," || comma.text == "]") continue;
      if (token_.type == Tokenizer::TYPE_END || token_.text == "}" || IsNextField())
        return Report(opener, "this [ is not closed");
      return Report(comma, "expected , or ] in the list of ", field.name());
    }
    return true;
  }

  bool Value(const Field& field) {
    if (token_.type == Tokenizer::TYPE_END) return false;
    const Token first = token_;
    if (first.type == Tokenizer::TYPE_STRING && !IsClosed(first.text))
      return Report(first, "this quote is not closed on its line");
    if (first.text == "}" || IsNextField()) return Report(first, field.name(), " has no value");
    if (const pb::Descriptor* const type = field.message_type()) {
      if (Take("{") || Take("<")) return Fields(*type, &first);
      if (type->name() != "Dim") return Report(first, field.name(), " takes its fields in braces");
      if (first.text == "-")
        return Report(first, "give an unknown size a name: ", field.name(),
                      " { symbol: \"rows\" }");
      const bool is_number = first.type == Tokenizer::TYPE_INTEGER;
      return Report(first, "write each axis as ", field.name(),
                    is_number ? " { size: " + first.text : " { symbol: " + Quoted(Unquoted()),
                    " }");
    }
    if (first.text == "{")
      return Report(first, "write \"", field.name(), ":\" and a value, with no braces");
    if (field.cpp_type() == Field::CPPTYPE_STRING) {
      if (first.type != Tokenizer::TYPE_STRING)
        return first.type != Tokenizer::TYPE_SYMBOL &&
               Report(first, "write ", Quoted(first.text), " in quotes");
      while (token_.type == Tokenizer::TYPE_STRING) Advance();
      return true;
    }
    Take("-");
    if (!(field.enum_type() ? EnumValue(*field.enum_type()) : Number(field))) return false;
    Advance();
    return true;
  }

  bool EnumValue(const pb::EnumDescriptor& values) {
    if (token_.type == Tokenizer::TYPE_INTEGER || values.FindValueByName(token_.text)) return true;
    const std::string word = Unquoted(), ours = OurDTypeName(word);
    if (word == ours && values.FindValueByName(ours))
      return Report(token_, "write ", ours, " with no quotes");
    return Report(token_, "unknown ", absl::AsciiStrToLower(values.name()), " ", Quoted(word),
                  SuggestMember(values.FindValueByName(ours) ? ours : word, values,
                                values.value_count(), &pb::EnumDescriptor::value));
  }

  bool Number(const Field& field) {
    const bool is_text =
        token_.type == Tokenizer::TYPE_STRING || token_.type == Tokenizer::TYPE_IDENTIFIER;
    if (int64_t size = 0; is_text && absl::SimpleAtoi(Unquoted(), &size))
      return Report(token_, "write ", size, " with no quotes");
    if (is_text && field.name() == "size")
      return Report(token_, "a size is a number; for a name, write symbol: ", Quoted(Unquoted()));
    if (token_.type == Tokenizer::TYPE_STRING)
      return Report(token_, field.name(), " takes no text");
    if (token_.type == Tokenizer::TYPE_FLOAT && IsAmong(field.name(), "i ints uints"))
      return Report(token_, field.name(), " takes whole numbers; for ", token_.text, ", write ",
                    field.name() == "i" ? "f" : "floats");
    return true;
  }

  std::string Unquoted() const {
    std::string text;
    if (token_.type != Tokenizer::TYPE_STRING) return token_.text;
    Tokenizer::ParseString(token_.text, &text);
    return text;
  }

  Tokens tokens_;
  const TextPlace gave_up_;
  Token token_, after_;
  std::optional<Slip> slip_;
};

}  // namespace

std::optional<Slip> FindSlip(std::string_view text, TextPlace gave_up) {
  return Finder(text, gave_up).Find();
}

}  // namespace stillgraph::internal
