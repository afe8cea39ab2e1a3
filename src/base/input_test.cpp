#include "base/file.h"
#include "base/json.h"
#include "base/limits.h"
#include "support/files.h"

namespace hearth {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::TemporaryFolder;

TEST(File, ReadsBytesExactly) {
  const TemporaryFolder folder;
  const std::string bytes = "\xEF\xBB\xBF line\r\n\0\xFF"s + std::string(200'000, 'x');
  const auto path = folder.write("a file", bytes);
  EXPECT_TRUE(read_file(path) == bytes);
  EXPECT_TRUE(MappedFile(path).bytes() == bytes);
  EXPECT_TRUE(read_text_file(path) == bytes.substr(3));
  EXPECT_EQ(read_file(folder.write("empty", "")), "");
  EXPECT_EQ(MappedFile(folder.path() / "empty").bytes(), "");
}

TEST(File, StopsAtTheGivenLimit) {
  const TemporaryFolder folder;
  const auto path = folder.write("five", "12345");
  EXPECT_EQ(read_file(path, 5), "12345");
  EXPECT_THAT([&] { read_file(path, 4); }, FailsWith("limit of 4 bytes"));
}

TEST(File, ErrorsNameTheFileAndTheCause) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { read_file(folder.path() / "absent"); }, FailsWith("absent: No such file"));
  EXPECT_THAT([&] { MappedFile(folder.path() / "absent"); }, FailsWith("absent: No such file"));
  EXPECT_THAT([&] { read_file(folder.path()); }, FailsWith("Is a directory"));
  EXPECT_THAT([&] { MappedFile(folder.path()).bytes(); }, FailsWith("not a regular file"));
}

TEST(File, MappedBytesOutliveMovesAndDroppedPages) {
  const TemporaryFolder folder;
  MappedFile kept(folder.write("old", "old"));
  std::string_view view;
  {
    MappedFile first(folder.write("new", std::string(10'000, '.') + "end"));
    view = first.bytes();
    MappedFile second(std::move(first));
    kept = std::move(second);
  }
  MappedFile::drop_pages(view.substr(5'000));
  EXPECT_EQ(kept.bytes().data(), view.data());
  EXPECT_EQ(view.substr(10'000), "end");
}

TEST(Json, KeepsOrderTypesAndTheLastOfRepeatedKeys) {
  const std::string text = R"({"z":[1,-2,2.0,true,null,"é",{}],"a":{"y":[[]],"b":18446744073709551615}})";
  EXPECT_EQ(parse_json(text, "text").dump(), text);
  EXPECT_EQ(parse_json(R"({"a":[1],"b":2,"a":3})", "text").dump(), R"({"a":3,"b":2})");
}

TEST(Json, ReadsFilesAsPeopleSaveThem) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_json_file(folder.write("a b.json", "\xEF\xBB\xBF{\r\n \"a\": 1\r\n}\r\n")).dump(),
            R"({"a":1})");
}

TEST(Json, ErrorsNameTheSourceAndThePlace) {
  for (const char* text : {"", "{", "[1,]", "{} x", "\"\xFF\"", "1e999", R"("\ud800")"}) {
    EXPECT_THAT([&] { parse_json(text, "the body"); }, FailsWith("the body is not valid JSON")) << text;
  }
  EXPECT_THAT([] { parse_json("[\n1,\n?]", "text"); }, FailsWith("line 3"));
}

TEST(Json, LimitsDepth) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(limits::kJsonDepth), "text").is_array());
  EXPECT_THAT([&] { parse_json(nested(limits::kJsonDepth + 1), "text"); }, FailsWith("limit of 256"));
}

TEST(Json, LimitsValues) {
  size_t taken = 0;
  const std::vector<JsonDrain> drains = {{{}, [&](std::string_view, const Json&) { ++taken; }}};
  std::string text = "0,";
  while (text.size() < 2 * limits::kJsonValues) text += text;
  text = "[" + text.substr(0, 2 * (limits::kJsonValues - 2));
  parse_json(text + "0]", "text", drains);
  EXPECT_EQ(taken, limits::kJsonValues - 1);  // the array is a value too
  EXPECT_THAT([&] { parse_json(text + "0,0]", "text", drains); }, FailsWith("more than 8000000"));
}

TEST(Json, DrainsTakeTheItemsAtTheirPathsOnly) {
  std::vector<std::string> items;
  const auto take = [&](std::string_view key, const Json& item) {
    items.push_back(std::string(key) + item.dump());
  };
  const std::vector<JsonDrain> drains = {{{"a", "map"}, take}, {{"a", "list"}, take}};
  const Json rest =
      parse_json(R"({"map":[0],"a":{"map":{"x":1,"y":{"z":2}},"list":[[3,4],5],"b":6}})", "text", drains);
  EXPECT_THAT(items, ElementsAre("x1", R"(y{"z":2})", "[3,4]", "5"));
  EXPECT_EQ(rest.dump(), R"({"map":[0],"a":{"map":{},"list":[],"b":6}})");
}

}  // namespace
}  // namespace hearth
