#include "jinja/template.h"

#include "base/file.h"
#include "base/json.h"
#include "jinja/json_values.h"
#include "support/corpus.h"
#include "support/files.h"

namespace hearth::jinja {
namespace {

using hearth::testing::FailsWith;
using ::testing::ElementsAre;

MarkedText render(std::string_view source, const Json& variables = Json::object(),
                  RenderOptions options = {}) {
  options.now = std::tm{};
  options.now->tm_year = 126;
  options.now->tm_mday = 15;
  options.now->tm_wday = 4;
  Heap heap(options);
  return Template(source).render(heap, from_json(heap, variables));
}

auto rendering(const std::string& source, const RenderOptions& options = {}) {
  return [=] { render(source, Json::object(), options); };
}

std::string repeated(std::string_view text, size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

// The output with the request's bytes between « and ».
std::string show_marks(std::string_view source) {
  MarkedText marked = render(source, {{"s", " a<b "}, {"n", 7}, {"d", {{"k", "v"}}}});
  for (auto span = marked.request.rbegin(); span != marked.request.rend(); ++span) {
    marked.text.insert(span->end, "»").insert(span->begin, "«");
  }
  return marked.text;
}

TEST(Jinja, AgreesWithPython) {
  const Json file = read_json_file(testing::fixture("jinja/cases.json"));
  for (const Json& entry : file["cases"]) {
    const std::string source = entry[0];
    SCOPED_TRACE(source);
    if (entry[1].is_null()) {
      EXPECT_THROW(render(source, file["variables"]), Error);
    } else {
      EXPECT_NO_THROW(EXPECT_EQ(render(source, file["variables"]).text, entry[1].get<std::string>()));
    }
  }
}

TEST(Jinja, AllowsTheChangesThatGgufTemplatesMake) {
  EXPECT_EQ(
      render("{% set a = [1, 2] %}{% set b = a[:] %}{{ a.pop() }}{% do a.append(3) %}{% do a.extend(a) %}"
             "{{ a.pop(0) }}{{ a }}{{ b }}")
          .text,
      "21[3, 1, 3][1, 2]");
  EXPECT_EQ(render("{% set d = '{\"a\": 1}'|from_json %}{% set d.b = 2 %}{% do d.update(c=3) %}{{ d.pop('a') "
                   "}}{{ d }}")
                .text,
            "1{'b': 2, 'c': 3}");
}

TEST(Jinja, KeepsTheRequestsBytesMarked) {
  EXPECT_EQ(show_marks("{{ '<' + s + '>' }}{{ '(' ~ n ~ ')' }}"), "<« a<b »>(«7»)");
  EXPECT_EQ(show_marks("{{ ('x' + s)|trim|upper }}"), "X« A<B»");
  EXPECT_EQ(show_marks("{{ ('x' + s).split('<')|join('|') }}"), "x« a»|«b »");
  EXPECT_EQ(show_marks("{{ s|replace('<', '-') }}{{ ('xy' ~ s)[3:0:-1] }}"), "« a»-«b a »y");
  EXPECT_EQ(show_marks("{{ {'t': d}|tojson }} {{ [s] }}"), R"({"t": «{"k"»: «"v"}»} [«' a<b '»])");
  EXPECT_EQ(show_marks("{% for k in d %}<{{ k }}>{% endfor %}{{ '<%s>' % s }}{{ '<{}>'.format(n + 1) }}"),
            "<«k»><« a<b »><«8»>");
  EXPECT_EQ(
      show_marks("{% macro m(x) %}<{{ x|e }}>{% endmacro %}{% set t %}{{ m(s) }}{% endset %}{{ t * 2 }}"),
      "<« a&lt;b »><« a&lt;b »>");
}

TEST(Jinja, RecordsWhatARenderUsed) {
  Usage usage;
  render(
      "{% set own = 1 %}{{ own }}{{ absent }}{% for m in list[:1] %}{{ m.a }}{{ m.get('z') }}{% endfor %}"
      "{{ tool|tojson }}{{ range(1) }}{% if 0 %}{{ unused }}{% endif %}",
      Json::parse(R"({"list": [{"a": 1, "b": 2}], "tool": {"f": [{"g": 1}]}, "unused": 1})"),
      {.usage = &usage});
  EXPECT_THAT(usage, ElementsAre("absent", "list", "list[].a", "list[].z", "tool", "tool.f", "tool.f[].g"));
}

TEST(Jinja, ErrorsGiveLineAndColumn) {
  EXPECT_THAT(rendering("a\né{{ 1 + }}"), FailsWith("line 2, column 9: expected an expression"));
  EXPECT_THAT(rendering("\n\n  {{ user.name }}"), FailsWith("line 3, column 11: 'user' is undefined"));
  EXPECT_THAT(rendering("{{ 'a }}"), FailsWith("line 1, column 4: this string is never closed"));
  EXPECT_THAT(rendering("{% break %}"), FailsWith("outside a loop"));
  EXPECT_THROW(render("{{ raise_exception('no') }}"), Refusal);
}

TEST(Jinja, LimitsSizeAndDepth) {
  EXPECT_EQ(render(std::string(limits::kTemplateBytes, 'a')).text.size(), limits::kTemplateBytes);
  EXPECT_THAT(rendering(std::string(limits::kTemplateBytes + 1, 'a')), FailsWith("the limit is 1048576"));

  const auto nested = [](size_t levels) {
    return repeated("{% with %}", levels - 1) + "a" + repeated("{% endwith %}", levels - 1);
  };
  EXPECT_EQ(render(nested(limits::kTemplateDepth)).text, "a");
  EXPECT_THAT(rendering(nested(limits::kTemplateDepth + 1)), FailsWith("limit of 256"));
  for (const char* opener : {"(", "[", "not ", "-", "a.b|", "1 if 1 else ", "1 - "}) {
    EXPECT_THROW(render("{{ " + repeated(opener, 50'000) + "a }}"), Error) << opener;
  }
  EXPECT_EQ(render("{{ " + repeated("1 + ", 50'000) + "1 }}").text, "50001");

  const std::string countdown = "{% macro f(n) %}{{ f(n - 1) if n > 1 else 'done' }}{% endmacro %}";
  EXPECT_EQ(render(countdown + "{{ f(256) }}").text, "done");
  EXPECT_THAT(rendering(countdown + "{{ f(257) }}"), FailsWith("limit of 256"));
  EXPECT_THAT(rendering("{% set a = [] %}{% do a.append(a) %}{{ a }}"), FailsWith("nests deeper"));
}

TEST(Jinja, LimitsStepsOutputAndMemory) {
  EXPECT_THAT(rendering("{% for i in range(2000000000) %}{% endfor %}", {.most_steps = 1000}),
              FailsWith("1000 steps"));
  EXPECT_EQ(render("{{ 'a' * 100 }}", Json::object(), {.most_output = 100}).text.size(), 100);
  EXPECT_THAT(rendering("{{ 'a' * 100 }}b", {.most_output = 100}),
              FailsWith("101 bytes of text; the limit is 100"));
  EXPECT_THAT(rendering("{{ range(9999)|list|length }}", {.most_memory = 9999}),
              FailsWith("9999 bytes of memory"));
}

TEST(Jinja, AccumulatesInLinearSpace) {
  const std::string source =
      "{% set ns = namespace(text='', list=[], dict={}) %}{% for i in range(20000) %}"
      "{% set ns.text = ns.text + 'abc' %}{% set ns.list = ns.list + [i] %}{% do ns.dict.update({i: i}) %}"
      "{% endfor %}{{ ns.text|length, ns.list|length, ns.dict[19999] }}";
  EXPECT_EQ(render(source, Json::object(), {.most_steps = 2'000'000, .most_memory = 32 * limits::kMiB}).text,
            "(60000, 20000, 19999)");
}

TEST(Jinja, RendersTheCorpus) {
  const std::filesystem::path folder = testing::corpus("templates");
  if (folder.empty()) GTEST_SKIP() << testing::kNoCorpus;
  const Json conversations = read_json_file(folder / "conversations.json");
  size_t compared = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder / "expected")) {
    const std::string source = read_file(folder / file.path().filename().replace_extension(".jinja"));
    const Json renders = read_json_file(file.path());
    for (const auto& [name, expected] : renders.get_ref<const Json::object_t&>()) {
      SCOPED_TRACE(file.path().stem().string() + " " + name);
      const Json& variables = conversations[name];
      if (expected.is_string()) {
        const std::string text = expected;
        EXPECT_NO_THROW(EXPECT_EQ(render(source, variables).text, text));
      } else if (expected["kind"] == "raise_exception") {
        EXPECT_THAT(
            [&] { render(source, variables); },
            ::testing::ThrowsMessage<Refusal>(::testing::EndsWith(expected["error"].get<std::string>())));
      } else {
        continue;
      }
      ++compared;
    }
  }
  RecordProperty("compared", static_cast<int>(compared));
  EXPECT_GT(compared, 0);
}

}  // namespace
}  // namespace hearth::jinja
