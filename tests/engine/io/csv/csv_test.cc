#include "stillgraph/engine/io/csv/csv.h"

#include <clocale>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/io/csv/csv_text.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

std::string Saved(const Tensor& tensor, const std::string& name) {
  const std::string path = testing::TempDir() + name;
  EXPECT_EQ(SaveCsv(tensor, path), absl::OkStatus());
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

TEST(Csv, ReadsPickedColumns) {
  const CsvOptions options{.dtype = DType::kF32, .columns = {"b", "a"}};
  const Tensor table = Must(ParseCsv("name;a;b\n\"x\ny\";1,5;NA\n\nz;2;-3\n", options));
  EXPECT_TRUE(Same(table, Must(Tensor::Of<float>({2, 2}, {NAN, 1.5, -3, 2}))));
  EXPECT_TRUE(table.is_dense() && table.is_writable());
}

TEST(Csv, ErrorsNameOptionsAndPaths) {
  EXPECT_TRUE(Fails(ParseCsv("a;b\n1,234;5"), "for the first, set decimal = ','"));
  EXPECT_TRUE(Fails(ParseCsv("1,2\n,\n3,4"), "set keep_blank_rows = true"));
  EXPECT_TRUE(Fails(ParseCsv("1,2\n#3,4"), "set keep_comments = false"));
  EXPECT_TRUE(Fails(ParseCsv("1", {.separator = 'e'}), "\"e\" cannot be a separator"));
  EXPECT_TRUE(Fails(ParseCsv("1", {.decimal = ';'}), "a point or a comma"));
  EXPECT_TRUE(Fails(ParseCsv("a", {.columns = {"a"}, .header = false}), "without a header"));
  EXPECT_TRUE(Fails(ParseCsv({}), "the table is empty"));
  EXPECT_TRUE(Fails(LoadCsv("absent.csv"), "absent.csv: cannot open"));
}

TEST(Csv, Writes) {
  EXPECT_EQ(Saved(T("f32 [[0.1, -0.0], [nan, 1e20]]"), "a.csv"), "0.1,-0.0\nnan,1e+20\n");
  EXPECT_EQ(Saved(T("i8 [[1, -2]]"), "a.TSV"), "1\t-2\n");
  EXPECT_EQ(Saved(T("bool [true, false]"), "a.csv"), "true\nfalse\n");
  EXPECT_EQ(Saved(T("u8 7"), "a.csv"), "7\n");
  EXPECT_EQ(Saved(T("u8[3,0]"), "a.csv"), "");
  const std::string path = testing::TempDir() + "refused.csv";
  EXPECT_TRUE(Fails(SaveCsv(T("u8 [[[1]]]"), path), "at most two axes, and this is u8[1,1,1]"));
  EXPECT_TRUE(Fails(SaveCsv(Tensor(), path), "null"));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Csv, TextStaysText) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"a b", "a b"},       {"a,b", "\"a,b\""}, {"5\"", "\"5\"\"\""},  {"a\nb", "\"a\nb\""},
      {"=1+1", "'=1+1"},    {"@x", "'@x"},      {"-1,2", "\"'-1,2\""}, {"\t=1", "\"'\t=1\""},
      {"a;=1", "\"a;=1\""}, {"#1", "\"#1\""},
  };
  for (const auto& [text, expected] : cases) {
    std::string out;
    internal::AppendCsvText(text, ',', out);
    EXPECT_EQ(out, expected);
  }
}

TEST(Csv, WhatIsSavedReadsBackExactly) {
  Random random(1);
  const std::string path = testing::TempDir() + "round.csv";
  for (const DType dtype : internal::kAllDTypes) {
    for (const Sizes& sizes : {Sizes{300, 1}, Sizes{50, 7}, Sizes{2, 5000}}) {
      const Tensor table = RandomTensor(dtype, sizes, random);
      ASSERT_EQ(SaveCsv(Scrambled(table, random), path), absl::OkStatus());
      EXPECT_TRUE(Same(Must(LoadCsv(path, {.dtype = dtype, .header = false})), table));
    }
  }
}

TEST(Csv, IgnoresTheLocale) {
  const std::string folder = testing::TempDir();
  const std::string command = "localedef -i de_DE -f ISO-8859-1 '" + folder + "/comma'";
  setenv("LOCPATH", folder.c_str(), /*replace=*/1);
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system(command.c_str()) != 0 || !std::setlocale(LC_NUMERIC, "comma"))
    GTEST_SKIP() << "no locale with a decimal comma can be made here";
  const absl::Cleanup restore = [] { std::setlocale(LC_NUMERIC, "C"); };
  ASSERT_EQ(std::strtod("1,5", nullptr), 1.5);

  const Tensor table = Must(Tensor::Of<double>({2, 2}, {1.5, 2.25, 0.1, 1e-3}));
  EXPECT_TRUE(Same(Must(ParseCsv("1.5,2.25\n0.1,1.0e-3\n")), table));
  EXPECT_TRUE(Same(Must(ParseCsv("1,5;2,25\n0,1;1,0e-3\n")), table));
  EXPECT_EQ(Saved(table, "locale.csv"), "1.5,2.25\n0.1,0.001\n");
}

// For the sanitizers above all. The text ends where its memory does.
TEST(Csv, AnyTextGivesATableOrAnError) {
  constexpr std::string_view kPieces[] = {"0",  "1",  "234", ".",    ",",        ",",     ";", "\t",
                                          " ",  "\n", "\n",  "\r",   "\"",       "#",     "a", "b",
                                          "NA", "e9", "-",   "sep=", "\xFF\xFE", "\u00A0"};
  Random random(2);
  const auto flag = [&] { return random() % 4 ? std::nullopt : std::optional(random() % 2 == 0); };
  int tables = 0;
  for (int i = 0; i < 30'000; ++i) {
    std::string text;
    for (int n = random() % 14; n > 0; --n) text += kPieces[random() % std::size(kPieces)];
    CsvOptions options{.dtype = internal::kAllDTypes[random() % std::size(internal::kAllDTypes)],
                       .header = flag(),
                       .keep_blank_rows = flag(),
                       .keep_comments = flag()};
    if (const auto comma = flag()) options.decimal = *comma ? ',' : '.';
    if (random() % 4 == 0) options.columns = {"a"};
    const std::vector<char> exact(text.begin(), text.end());
    const absl::StatusOr<Tensor> table = ParseCsv({exact.data(), exact.size()}, options);
    if (table.ok()) {
      ++tables;
      ASSERT_LE(table->element_count(), text.size()) << text;
    } else {
      ASSERT_TRUE(absl::IsInvalidArgument(table.status())) << table.status();
    }
  }
  EXPECT_GT(tables, 1000);
}

}  // namespace
}  // namespace stillgraph::test
